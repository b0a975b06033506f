#include "engine/schedule.h"
#include "model.h"
#include "test.h"

static const char *const one_line[] = {"hello\r\n", NULL};

static struct view line_of(struct view input) {
    while (input.len && (input.data[input.len - 1] == '\n' || input.data[input.len - 1] == '\r'))
        input.len--;
    return input;
}

/* The words are in a table, so only the first shows a new edge. A wrong one starts over. */
static enum outcome handle_words(struct model_executor *target, struct memory *memory,
                                 enum step_kind kind, struct view input) {
    static const char *const words[] = {"alder", "birch", "cedar", "dogwood", "elm", "fir"};
    model_reply(target, view_of_text("ok\r\n"));
    if (kind == STEP_OPEN)
        return OUTCOME_IDLE;
    bool right = model_equals(target, 1, line_of(input), view_of_text(words[memory->stage]));
    model_hit(target, right);
    memory->stage = right ? memory->stage + 1 : 0;
    return memory->stage == COUNT_OF(words) ? OUTCOME_CRASHED : OUTCOME_IDLE;
}

static const struct model words = {.handle = handle_words};

/* Each flight has a nonce that must come back, and a tag. Four odd tags in a row are fatal. */
static enum outcome handle_flights(struct model_executor *target, struct memory *memory,
                                   enum step_kind kind, struct view input) {
    static const char *const tags[] = {"ab12", "cd34", "ef56", "gh78"};
    struct {
        char tag[4];
        uint32_t nonce;
    } flight = {{'t', 'a', 'g', '.'}, (uint32_t)(memory->value >> 8)};
    uint32_t odd = memory->value & 0xff;
    if (kind != STEP_OPEN) {
        if (!view_equals(view_slice(input, 4, 4), view_of(&flight.nonce, 4)))
            return OUTCOME_EXITED;
        model_hit(target, (uint32_t)memory->stage);
        if (odd == memory->stage &&
            model_equals(target, odd, view_slice(input, 0, 4), view_of_text(tags[memory->stage])))
            model_hit(target, 10 + ++odd);
        if (++memory->stage == COUNT_OF(tags))
            return odd == COUNT_OF(tags) ? OUTCOME_CRASHED : OUTCOME_EXITED;
    }
    flight.nonce = (uint32_t)view_hash(input, memory->value);
    memory->value = (uint64_t)flight.nonce << 8 | odd;
    model_reply(target, view_of(&flight, sizeof flight));
    return OUTCOME_IDLE;
}

static const struct model flights = {.handle = handle_flights, .harness = true};

/* Declares a counter as its state, and answers with a word that never repeats. */
static enum outcome handle_noise(struct model_executor *target, struct memory *memory,
                                 enum step_kind kind, struct view input) {
    memory->value = view_hash(input, memory->value);
    struct buf reply = {0};
    buf_printf(&reply, "%llx\r\n", (unsigned long long)memory->value);
    model_reply(target, buf_view(&reply));
    model_declare(target, memory->value);
    buf_free(&reply);
    return OUTCOME_IDLE;
}

static struct engine_config with_schedule(const char *text, uint64_t seed) {
    struct engine_config config = {
        .seed = seed,
        .schedule = {.profile_ns = UINT64_MAX,
                     .profile_execs = 500,
                     .max_cycles = 2,
                     .max_entries = 256},
    };
    struct error err = {0};
    assert_true(schedule_parse(text, &config.schedule, &err));
    return config;
}

static int successes(const struct model *model, const char *schedule, uint64_t execs) {
    int count = 0;
    for (uint64_t seed = 0; seed < 10; seed++) {
        struct model_run run;
        model_run_begin(&run, model, with_schedule(schedule, seed),
                        model->harness ? NULL : one_line);
        count += model_run_fuzz(&run, execs, true);
        model_run_free(&run);
    }
    return count;
}

static void a_table_of_words_falls_without_new_edges(void **state) {
    assert_int_equal(successes(&words, "yield", 50000), 10);
}

static void four_flights_need_a_schedule_that_moves(void **state) {
    assert_int_equal(successes(&flights, "yield", 20000), 10);
    assert_int_equal(successes(&flights, "profile", 20000), 10);
    assert_int_equal(successes(&flights, "uniform", 20000), 10);
    assert_int_equal(successes(&flights, "only:1", 20000), 0);
    assert_int_equal(successes(&flights, "only:4", 20000), 0);
}

static void a_crash_comes_with_its_whole_conversation(void **state) {
    struct model_run run;
    struct error err = {0};
    model_run_begin(&run, &flights, with_schedule("yield", 1), NULL);
    assert_true(model_run_fuzz(&run, 20000, true));
    assert_true(executor_pop_to(run.executor, 0, &err));
    const struct result *result = executor_run_one(run.executor, run.suspected.steps.items,
                                                   run.suspected.steps.len, case_with(0), &err);
    assert_int_equal(result->outcome, OUTCOME_CRASHED);
    assert_int_equal(run.suspected.steps.len, 5);
    model_run_free(&run);
}

static uint64_t corpus_hash(uint64_t seed) {
    struct model_run run;
    model_run_begin(&run, &(struct model){.handle = handle_noise}, with_schedule("yield", seed),
                    one_line);
    model_run_fuzz(&run, 3001, false);
    assert_int_equal(engine_counts(run.engine).execs, 3001);
    uint64_t hash = 0;
    VEC_EACH (talk, &run.finds)
        hash = hash * 31 + talk_hash(talk);
    model_run_free(&run);
    return hash;
}

static void the_seed_decides_the_corpus(void **state) {
    assert_int_equal(corpus_hash(1), corpus_hash(1));
    assert_int_not_equal(corpus_hash(1), corpus_hash(2));
}

static void noise_makes_a_bounded_number_of_states(void **state) {
    const struct {
        enum state_signal signal;
        size_t most;
    } signals[] = {{SIGNAL_AUTO, STATES_MAX}, {SIGNAL_REPLY, 50}, {SIGNAL_FLIGHTS, 17}};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct model_run run;
        struct engine_config config = with_schedule("yield", 1);
        config.signal = signals[i].signal;
        model_run_begin(&run, &(struct model){.handle = handle_noise}, config, one_line);
        model_run_fuzz(&run, 30000, false);
        assert_in_range(engine_counts(run.engine).states, 2, signals[i].most);
        assert_in_range(run.finds.len, 1, 10 * signals[i].most);
        model_run_free(&run);
    }
}

static uint64_t execs_in_state(const struct model_run *run, size_t index) {
    json_t *stats = json_object();
    engine_tabulate(run->engine, stats);
    json_t *row = json_array_get(json_object_get(stats, "state_table"), index);
    uint64_t execs = (uint64_t)json_integer_value(json_object_get(row, "execs"));
    json_decref(stats);
    return execs;
}

static void only_one_message_is_fuzzed_on_request(void **state) {
    struct model_run run;
    model_run_begin(&run, &flights, with_schedule("only:3", 1), NULL);
    model_run_fuzz(&run, 5000, false);
    assert_int_equal(execs_in_state(&run, 2), 5000);
    model_run_free(&run);
}

static void profiling_starts_in_the_state_asked_for(void **state) {
    struct model_run run;
    struct engine_config config = with_schedule("profile", 1);
    config.schedule.start_flight = 3;
    model_run_begin(&run, &flights, config, NULL);
    model_run_fuzz(&run, 400, false);
    assert_int_equal(execs_in_state(&run, 0) + execs_in_state(&run, 1), 0);
    assert_in_range(execs_in_state(&run, 2), 200, 400);
    model_run_free(&run);
}

static void no_state_starves(void **state) {
    struct model_run run;
    model_run_begin(&run, &flights, with_schedule("yield", 1), NULL);
    model_run_fuzz(&run, 200000, false);
    for (size_t i = 0; i < 4; i++)
        assert_true(execs_in_state(&run, i) > 4000);
    model_run_free(&run);
}

static void a_schedule_that_cannot_work_says_why(void **state) {
    struct model_run run;
    struct error err = {0};
    model_run_begin(&run, &words, with_schedule("only:2", 1), one_line);
    assert_false(engine_turn(run.engine, 100, &err));
    assert_non_null(strstr(err.text, "needs a seed with that many messages"));
    model_run_free(&run);

    struct schedule_config config;
    assert_false(schedule_parse("only:0", &config, &err));
    assert_false(schedule_parse("only:", &config, &err));
    assert_false(schedule_parse("best", &config, &err));
}

static uint64_t slow_plays;

/* Long messages have edges of their own, and take thousands of times as long as short ones. */
static enum outcome handle_slowly(struct model_executor *target, struct memory *memory,
                                  enum step_kind kind, struct view input) {
    bool is_slow = input.len > 2000;
    slow_plays += is_slow;
    model_work(target, is_slow ? 100000000 : 0);
    model_hit(target, is_slow ? 1 + (uint32_t)input.len % 100 : 0);
    return OUTCOME_IDLE;
}

static void slow_finds_get_only_a_part_of_the_time(void **state) {
    struct model_run run;
    model_run_begin(&run, &(struct model){.handle = handle_slowly}, with_schedule("yield", 1),
                    one_line);
    model_run_fuzz(&run, 3000, false);
    assert_in_range(model_run_figure(&run, "feedback", "edges", "entries"), 2, 60);
    assert_in_range(slow_plays, 1, 4500); /* to keep all hundred would take twice that */
    model_run_free(&run);
}

/* The message's first byte chooses one of sixteen edges. */
static enum outcome handle_choices(struct model_executor *target, struct memory *memory,
                                   enum step_kind kind, struct view input) {
    if (input.len)
        model_hit(target, input.data[0] % 16);
    return OUTCOME_IDLE;
}

static bool is_odd(void *owner, uint32_t edge) {
    return edge % 2;
}

static void foreign_edges_do_not_count_as_reached(void **state) {
    struct model_run run;
    struct engine_config config = with_schedule("yield", 1);
    config.edge_filter.is_foreign = is_odd;
    model_run_begin(&run, &(struct model){.handle = handle_choices}, config, one_line);
    model_run_fuzz(&run, 20000, false);
    assert_int_equal(engine_counts(run.engine).edges, 8);
    uint32_t edge;
    for (size_t i = 0; engine_first_sight(run.engine, i, &edge); i++)
        assert_false(is_odd(NULL, edge));
    model_run_free(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_of_words_falls_without_new_edges),
        cmocka_unit_test(four_flights_need_a_schedule_that_moves),
        cmocka_unit_test(a_crash_comes_with_its_whole_conversation),
        cmocka_unit_test(the_seed_decides_the_corpus),
        cmocka_unit_test(noise_makes_a_bounded_number_of_states),
        cmocka_unit_test(only_one_message_is_fuzzed_on_request),
        cmocka_unit_test(profiling_starts_in_the_state_asked_for),
        cmocka_unit_test(no_state_starves),
        cmocka_unit_test(foreign_edges_do_not_count_as_reached),
        cmocka_unit_test(slow_finds_get_only_a_part_of_the_time),
        cmocka_unit_test(a_schedule_that_cannot_work_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
