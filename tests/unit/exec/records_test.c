#include "exec/snapshot/link.h"
#include "exec/snapshot/records.h"
#include "test.h"

enum { EDGES = 100 };

struct fixture {
    struct buf shared;
    struct records records;
};

static int set_up(void **state) {
    *state = NEW(struct fixture);
    return 0;
}

static int tear_down(void **state) {
    struct fixture *f = *state;
    records_free(&f->records);
    buf_free(&f->shared);
    free(f);
    return 0;
}

static void add(struct fixture *f, struct record record, const void *data) {
    buf_add(&f->shared, view_of(&record, sizeof record));
    buf_add(&f->shared, view_of(data, record.len));
    while (f->shared.len % 8)
        buf_add_byte(&f->shared, 0);
}

static void add_data(struct fixture *f, enum record_type type, const void *data, size_t len) {
    add(f, (struct record){.type = type, .len = len}, data);
}

static void add_step(struct fixture *f) {
    struct record_step step = {.work = 7, .delivered = 2};
    add_data(f, RECORD_STEP, &step, sizeof step);
}

static void add_reply(struct fixture *f, unsigned kind, unsigned connection, const char *text) {
    add(f, (struct record){RECORD_REPLY, kind, connection, strlen(text)}, text);
}

static void add_crash(struct fixture *f, uint64_t signal) {
    struct record_crash crash = {.signal = signal};
    add_data(f, RECORD_CRASH, &crash, sizeof crash);
}

static void add_end(struct fixture *f, unsigned outcome) {
    struct record_end end = {.cycles = UINT64_MAX};
    add(f, (struct record){.type = RECORD_END, .kind = outcome, .len = sizeof end}, &end);
}

/* Reads what was added as the answer to two cases of one step each, and starts afresh. */
static size_t read_all(struct fixture *f) {
    struct records_limits limits = {.case_count = 2,
                                    .step_counts = (const uint16_t[]){1, 1},
                                    .edge_count = EDGES,
                                    .ns_per_cycle = 1};
    size_t whole = records_read(&f->records, buf_view(&f->shared), &limits);
    f->shared.len = 0;
    return whole;
}

static void add_sound_cases(struct fixture *f) {
    add_step(f);
    add_reply(f, CHANNEL_DATA, 1, "220 hello");
    add_end(f, CHANNEL_IDLE);
    add_step(f);
    add_crash(f, 11);
    add_data(f, RECORD_REPORT, "overflow", 8);
    add_end(f, CHANNEL_CRASHED);
}

static void results_outlast_changes_to_the_shared_memory(void **state) {
    struct fixture *f = *state;
    add_sound_cases(f);
    size_t len = f->shared.len;
    assert_int_equal(read_all(f), 2);
    memset(f->shared.data, 0xff, len);

    const struct result *idle = &f->records.results[0], *crashed = &f->records.results[1];
    assert_int_equal(idle->outcome, OUTCOME_IDLE);
    assert_null(idle->crash);
    assert_int_equal(idle->steps[0].delivered, true);
    assert_int_equal(idle->steps[0].work, 7);
    assert_int_equal(idle->steps[0].reply_count, 1);
    assert_true(view_equals(idle->steps[0].replies[0].data, view_of_text("220 hello")));
    assert_int_equal(crashed->outcome, OUTCOME_CRASHED);
    assert_int_equal(crashed->steps[0].reply_count, 0);
    assert_int_equal(crashed->crash->signal, 11);
    assert_true(view_equals(crashed->crash->report, view_of_text("overflow")));
}

static void a_case_that_is_cut_anywhere_is_skipped(void **state) {
    struct fixture *f = *state;
    add_sound_cases(f);
    for (size_t len = f->shared.len; len--;) {
        f->shared.len = len;
        size_t whole = read_all(f);
        assert_in_range(whole, 0, 1);
        assert_int_equal(f->records.results[whole].outcome, OUTCOME_SKIPPED);
        assert_null(f->records.results[1].crash);
    }
}

static void a_case_has_no_more_steps_than_were_sent_and_an_idle_one_no_fewer(void **state) {
    struct fixture *f = *state;
    add_step(f);
    add_step(f);
    add_end(f, CHANNEL_EXITED);
    assert_int_equal(read_all(f), 0);
    add_end(f, CHANNEL_IDLE);
    assert_int_equal(read_all(f), 0);
    add_end(f, CHANNEL_EXITED);
    assert_int_equal(read_all(f), 1);
}

static void what_belongs_to_a_step_cannot_come_before_one(void **state) {
    struct fixture *f = *state;
    const enum record_type types[] = {RECORD_REPLY, RECORD_FEATURES, RECORD_COMPARISONS,
                                      RECORD_PEAKS};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        add(f, (struct record){.type = types[i], .connection = 1}, "");
        add_end(f, CHANNEL_EXITED);
        assert_int_equal(read_all(f), 0);
    }
}

static void headers_out_of_range_are_refused(void **state) {
    struct fixture *f = *state;
    const struct record bad[] = {
        {.type = RECORD_REPLY, .connection = 0},
        {.type = RECORD_REPLY, .connection = TALK_MAX_CONNECTIONS + 1},
        {.type = RECORD_REPLY, .connection = 1, .kind = CHANNEL_TO_CLIENT + 1},
        {.type = RECORD_CRASH},
        {.type = RECORD_END},
        {.type = UINT16_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        add_step(f);
        add(f, bad[i], "");
        add_end(f, CHANNEL_IDLE);
        assert_int_equal(read_all(f), 0);
    }
}

static void just_the_bad_outcomes_have_a_crash(void **state) {
    struct fixture *f = *state;
    for (unsigned outcome = 0; outcome <= UINT8_MAX; outcome++) {
        add_step(f);
        add_crash(f, 6);
        add_end(f, outcome);
        assert_int_equal(read_all(f), outcome_is_bad(outcome));
        add_step(f);
        add_end(f, outcome);
        assert_int_equal(read_all(f), !outcome_is_bad(outcome) && outcome < OUTCOME_SKIPPED);
    }
    add_crash(f, 65);
    add_end(f, CHANNEL_CRASHED);
    assert_int_equal(read_all(f), 0);
}

static void features_come_out_ascending_and_within_the_edges(void **state) {
    struct fixture *f = *state;
    uint32_t features[] = {EDGES * FEATURE_BUCKETS - 1, 8, 3, 8};
    add_step(f);
    add_data(f, RECORD_FEATURES, features, sizeof features);
    add_end(f, CHANNEL_IDLE);
    assert_int_equal(read_all(f), 1);
    const struct step_result *step = f->records.results[0].steps;
    const uint32_t sorted[] = {3, 8, features[0]};
    assert_int_equal(step->feature_count, COUNT_OF(sorted));
    assert_memory_equal(step->features, sorted, sizeof sorted);

    features[0]++;
    add_step(f);
    add_data(f, RECORD_FEATURES, features, sizeof features);
    add_end(f, CHANNEL_IDLE);
    assert_int_equal(read_all(f), 0);
}

static void comparisons_with_impossible_lengths_are_dropped(void **state) {
    struct fixture *f = *state;
    const struct record_comparison comparisons[] = {
        {.site = 1, .kind = RECORD_BYTES, .len = {1, RECORD_OPERAND_BYTES + 1}},
        {.site = 2, .kind = RECORD_INTEGERS, .len = {3, 3}},
        {.site = 3, .kind = RECORD_CONSTANT, .len = {4, 4}},
        {.site = 4, .kind = RECORD_CONSTANT, .len = {4, 8}},
        {.site = 5, .kind = RECORD_BYTES + 1, .len = {4, 4}},
    };
    add_step(f);
    add_data(f, RECORD_COMPARISONS, comparisons, sizeof comparisons);
    add_end(f, CHANNEL_IDLE);
    assert_int_equal(read_all(f), 1);
    assert_int_equal(f->records.results[0].steps[0].comparison_count, 1);
    assert_int_equal(f->records.results[0].steps[0].comparisons[0].site, 3);
}

static void a_peak_must_be_of_a_known_kind(void **state) {
    struct fixture *f = *state;
    for (unsigned kind = 0; kind <= PEAK_KINDS; kind++) {
        struct record_peak peak = {.site = UINT16_MAX, .kind = kind, .level = 9};
        add_step(f);
        add_data(f, RECORD_PEAKS, &peak, sizeof peak);
        add_end(f, CHANNEL_IDLE);
        assert_int_equal(read_all(f), kind < PEAK_KINDS);
        if (kind < PEAK_KINDS)
            assert_memory_equal(f->records.results[0].steps[0].peaks, &peak, sizeof peak);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(results_outlast_changes_to_the_shared_memory),
        TEST(a_case_that_is_cut_anywhere_is_skipped),
        TEST(a_case_has_no_more_steps_than_were_sent_and_an_idle_one_no_fewer),
        TEST(what_belongs_to_a_step_cannot_come_before_one),
        TEST(headers_out_of_range_are_refused),
        TEST(just_the_bad_outcomes_have_a_crash),
        TEST(features_come_out_ascending_and_within_the_edges),
        TEST(comparisons_with_impossible_lengths_are_dropped),
        TEST(a_peak_must_be_of_a_known_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
