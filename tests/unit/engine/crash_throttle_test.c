/* Fuzzes imaginary targets with the real mutator, and adds up imaginary time. */
#include "engine/crash_throttle.h"
#include "mutate/bytes.h"
#include "test.h"

enum { CASE_NS = 10000, CRASH_NS = 5000000, OFFERS = 400000 };

struct account {
    uint64_t clean;
    uint64_t crashes;
    uint64_t refused;
};

static double crash_share(struct account account) {
    double crash_ns = (double)account.crashes * CRASH_NS;
    return crash_ns / (crash_ns + (double)account.clean * CASE_NS);
}

/* The account of the second half. */
static struct account fuzz(bool (*crashes)(struct view message), bool throttled) {
    static const char *const seeds[] = {"USER anonymous\r\n", "NAME Gerald\r\n", "SIZE 12 %s\r\n"};
    struct rng rng = {1};
    struct crash_throttle throttle = {0};
    struct account account = {0};
    struct step step = {.kind = STEP_SEND, .connection = 1};
    struct steps_with_history run = {.steps = &step, .count = 1};
    for (size_t i = 0; i < OFFERS; i++) {
        if (i == OFFERS / 2)
            account = (struct account){0};
        buf_set(&step.data, view_of_text(seeds[i / 256 % COUNT_OF(seeds)]));
        mutate_message(&step.data, &(struct byte_sources){.max_len = 1024}, &rng);
        if (throttled && !crash_throttle_admits(&throttle, &run, &rng)) {
            account.refused++;
            continue;
        }
        bool fatal = crashes(buf_view(&step.data));
        crash_throttle_learn(&throttle, &run, fatal, fatal ? CRASH_NS : CASE_NS);
        account.crashes += fatal;
        account.clean += !fatal;
    }
    step_free(&step);
    crash_throttle_free(&throttle);
    return account;
}

static bool long_name(struct view message) {
    return view_starts_with(message, view_of_text("NAME ")) && message.len > 20;
}

static bool high_byte(struct view message) {
    return message.len > 6 && message.data[6] >= 0x80;
}

static bool format_string(struct view message) {
    return view_find(message, view_of_text("%s")) != SIZE_MAX;
}

static bool by_chance(struct view message) {
    static struct rng rng = {2};
    return rng_one_in(&rng, 50);
}

static bool hardly_ever(struct view message) {
    return view_hash(message, 0) % 20000 == 0;
}

static void shallow_bugs_take_under_half_of_the_time(void **state) {
    bool (*const bugs[])(struct view) = {long_name, high_byte, format_string};
    for (size_t i = 0; i < COUNT_OF(bugs); i++) {
        struct account blind = fuzz(bugs[i], false), throttle = fuzz(bugs[i], true);
        assert_true(crash_share(blind) > 0.9);
        assert_true(crash_share(throttle) < 0.5);
        assert_true(throttle.crashes > 0);
        assert_true(throttle.clean > blind.clean / 4);
    }
}

static void rare_crashes_cost_no_cases(void **state) {
    assert_int_equal(fuzz(hardly_ever, true).refused, 0);
}

static void crashes_that_cannot_be_precomputed_do_not_stall_the_run(void **state) {

    assert_true(fuzz(by_chance, true).refused < OFFERS / 2 * 3 / 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shallow_bugs_take_under_half_of_the_time),
        cmocka_unit_test(rare_crashes_cost_no_cases),
        cmocka_unit_test(crashes_that_cannot_be_precomputed_do_not_stall_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
