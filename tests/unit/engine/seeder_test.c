#include "described.h"
#include "model.h"

#include <stdio.h>

enum { MANY = 12000 };

/* Only a line that starts with Q runs other code. The reply comes from a table, and so shows in no
 * edge: "no" to a line that starts with N, an echo for E, and else "ok". */
static enum outcome handle_lines(struct model_executor *target, struct memory *memory,
                                 enum step_kind kind, struct view input) {
    uint8_t first = input.len ? input.data[0] : 0;
    model_hit(target, first == 'Q');
    model_reply(target, first == 'E' ? input : first == 'N' ? LITERAL("no") : LITERAL("ok"));
    if (first == 'S')
        model_declare(target, 7);
    return OUTCOME_IDLE;
}

static const struct model lines = {.handle = handle_lines};

#define SEED(run, ...) model_run_seed(run, (const char *[]){__VA_ARGS__, NULL})

static size_t kept_of_many(const struct model *model, const char *word, size_t count) {
    struct model_run run;
    model_run_start(&run, model, (struct engine_config){0});
    for (size_t i = 0; i < count; i++) {
        char line[32];
        snprintf(line, sizeof line, "%s%zu", word, i);
        SEED(&run, line);
    }
    size_t kept = run.finds.len;
    model_run_free(&run);
    return kept;
}

static void seeds_that_add_nothing_stay_out(void **state) {
    assert_int_equal(kept_of_many(&lines, "GET ", MANY), 1);
}

static void an_echo_does_not_make_every_seed_new(void **state) {
    assert_in_range(kept_of_many(&lines, "E", MANY), 2, 65);
}

static void without_coverage_all_seeds_are_kept(void **state) {
    const struct model opaque = {.handle = handle_lines, .no_coverage = true};
    assert_int_equal(kept_of_many(&opaque, "GET ", 100), 100);
}

static void an_edge_a_state_or_an_order_of_replies_counts(void **state) {
    struct model_run run;
    model_run_start(&run, &lines, (struct engine_config){0});
    SEED(&run, "GET a", "NOT b");
    SEED(&run, "GET c", "NOT d");
    assert_int_equal(run.finds.len, 1);
    SEED(&run, "NOT b", "GET a");
    assert_int_equal(run.finds.len, 2);
    SEED(&run, "QUIT", "NOT b");
    assert_int_equal(run.finds.len, 3);
    SEED(&run, "STATE", "NOT b");
    assert_int_equal(run.finds.len, 4);
    assert_int_equal(run.finds.items[3].steps.len, 3); /* whole, not only up to what is new */
    model_run_free(&run);
}

static void a_seed_that_the_schedule_needs_is_kept_past_all_bounds(void **state) {
    struct model_run run;
    model_run_start(&run, &lines,
                    (struct engine_config){.schedule = {.kind = SCHEDULE_ONLY, .only = 10}});
    for (unsigned pattern = 0; pattern < 1 << 9; pattern++) {
        const char *messages[10] = {0};
        for (size_t i = 0; i < 9; i++)
            messages[i] = pattern >> i & 1 ? "NOT" : "GET";
        model_run_seed(&run, messages);
    }
    assert_in_range(run.finds.len, 256, 260);
    SEED(&run, "GET", "GET", "GET", "GET", "GET", "GET", "GET", "GET", "GET", "GET");
    model_run_fuzz(&run, 10, false);
    assert_int_equal(engine_counts(run.engine).execs, 10);
    model_run_free(&run);
}

static void paths_are_all_kept_and_can_be_added_in_parts(void **state) {
    struct spec *spec = describe("for name in ['A', 'B', 'C']:\n"
                                 "    s_initialize(name)\n"
                                 "    s_string('GET ' + name)\n"
                                 "    session.connect(s_get(name))\n");
    struct model_run run;
    struct error err = {0};
    model_run_start(&run, &lines, (struct engine_config){.spec = spec});
    run.polls_left = 0;
    assert_true(engine_prepare(run.engine, &err));
    assert_false(engine_prepared(run.engine));
    assert_int_equal(run.finds.len, 1);

    run.polls_left = UINT64_MAX;
    assert_true(engine_prepare(run.engine, &err));
    assert_true(engine_prepared(run.engine));
    assert_int_equal(run.finds.len, 3);
    model_run_free(&run);
    spec_free(spec);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(seeds_that_add_nothing_stay_out),
        cmocka_unit_test(an_echo_does_not_make_every_seed_new),
        cmocka_unit_test(without_coverage_all_seeds_are_kept),
        cmocka_unit_test(an_edge_a_state_or_an_order_of_replies_counts),
        cmocka_unit_test(a_seed_that_the_schedule_needs_is_kept_past_all_bounds),
        cmocka_unit_test(paths_are_all_kept_and_can_be_added_in_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
