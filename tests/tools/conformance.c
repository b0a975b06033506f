/* The contract of executor.h, as one suite for every kind of executor.
 * Usage: conformance KIND PARLOUR, where that is a build of targets/parlour.c. */
#include "exec/executor.h"

#include <signal.h>
#include <stdio.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __func__, __LINE__))

/* Steps, each a command for connection 1, or "N>command", "open N", "accept N" or "close N". */
#define STEPS(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct error err;

static NORETURN void fail(const char *condition, const char *test, int line) {
    fprintf(stderr, "%s, line %d: not %s\n%s\n", test, line, condition, err.text);
    exit(1);
}

static struct talk talk_of(const char *const *words) {
    static const char *const actions[] = {
        [STEP_OPEN] = "open ", [STEP_ACCEPT] = "accept ", [STEP_CLOSE] = "close "};
    struct talk talk = {0};
    for (; *words; words++) {
        const char *word = *words;
        size_t before = talk.steps.len;
        for (size_t kind = 0; kind < COUNT_OF(actions); kind++)
            if (actions[kind] && view_starts_with(view_of_text(word), view_of_text(actions[kind])))
                talk_add(&talk, (enum step_kind)kind, (uint8_t)(word[strlen(word) - 1] - '0'));
        bool numbered = word[1] == '>';
        if (talk.steps.len == before)
            talk_add_send(&talk, numbered ? (uint8_t)(*word - '0') : 1,
                          view_of_text(numbered ? word + 2 : word));
    }
    return talk;
}

static void add(struct executor *executor, const char *const *words, unsigned flags) {
    struct talk talk = talk_of(words);
    CHECK(executor_add(executor, talk.steps.items, talk.steps.len, case_with(flags)));
    talk_free(&talk);
}

static const struct result *run_with(struct executor *executor, const char *const *words,
                                     unsigned flags) {
    add(executor, words, flags);
    const struct result *result = executor_run(executor, &err);
    CHECK(result);
    return result;
}

static const struct result *run(struct executor *executor, const char *const *words) {
    return run_with(executor, words, 0);
}

static const struct result *push(struct executor *executor, const char *const *words) {
    struct talk talk = talk_of(words);
    const struct result *result = executor_push(executor, talk.steps.items, talk.steps.len, &err);
    CHECK(result);
    talk_free(&talk);
    return result;
}

/* Whether the replies, written as "1:text" or "1:closed" and with a bar after each step, are these.
 */
static bool said(const struct result *result, const char *expected) {
    struct buf text = {0};
    for (const struct step_result *step = result->steps; step < result->steps + result->step_count;
         step++) {
        for (const struct reply_view *reply = step->replies;
             reply < step->replies + step->reply_count; reply++) {
            buf_printf(&text, "%d:%s", reply->connection,
                       reply->kind == REPLY_CLOSED ? "closed" : "");
            for (size_t i = 0; i < reply->data.len; i++)
                if (reply->data.data[i] != '\n')
                    buf_add_byte(&text, reply->data.data[i]);
        }
        buf_add_byte(&text, '|');
    }
    bool same = strcmp(buf_text(&text), expected) == 0;
    if (!same)
        error_set(&err, ERROR_MACHINE, "It said %s with outcome %d.", buf_text(&text),
                  result->outcome);
    buf_free(&text);
    return same;
}

static void the_target_is_described(struct executor *executor) {
    const struct target_info *target = executor_target(executor);
    CHECK(target->listener_count == 1 && !target->client && !target->harness);
    CHECK(target->listeners[0].transport == TRANSPORT_TCP && target->listeners[0].port == 7001);
    CHECK(target->coverage != COVERAGE_NONE);
}

static void replies_belong_to_their_steps(struct executor *executor) {
    const struct result *result = run(executor, STEPS("open 1", "COUNT", "HUSH", "COUNT"));
    CHECK(said(result, "1:hello|1:1||1:2|"));
    CHECK(result->outcome == OUTCOME_IDLE && !result->crash && result->steps[2].delivered);
}

static void each_case_of_a_batch_starts_clean(struct executor *executor) {
    for (int i = 0; i < 3; i++)
        add(executor, STEPS("open 1", "COUNT", "SAVE", "SAVE"), 0);
    const struct result *results = executor_run(executor, &err);
    CHECK(results && results[0].outcome == OUTCOME_IDLE);
    for (int i = 0; i < 3; i++)
        CHECK(results[i].outcome == OUTCOME_SKIPPED || said(&results[i], "1:hello|1:1|1:1|1:2|"));
    CHECK(said(run(executor, STEPS("open 1", "SAVE")), "1:hello|1:1|"));
}

static void states_stack(struct executor *executor) {
    CHECK(said(push(executor, STEPS("open 1", "COUNT", "SAVE")), "1:hello|1:1|1:1|"));
    CHECK(said(push(executor, STEPS("COUNT", "SAVE")), "1:2|1:2|"));
    CHECK(executor_depth(executor) == 2);
    for (int i = 0; i < 2; i++)
        CHECK(said(run(executor, STEPS("COUNT", "SAVE")), "1:3|1:3|"));
    CHECK(push(executor, STEPS("CRASH"))->outcome == OUTCOME_CRASHED);
    CHECK(executor_depth(executor) == 2);
    CHECK(executor_pop_to(executor, 1, &err));
    CHECK(said(run(executor, STEPS("COUNT", "SAVE")), "1:2|1:2|"));
    CHECK(executor_pop_to(executor, 0, &err));
    CHECK(said(run(executor, STEPS("open 1", "COUNT", "SAVE")), "1:hello|1:1|1:1|"));
}

static void a_case_continues_until_it_is_reset(struct executor *executor) {
    CHECK(said(run_with(executor, STEPS("open 1", "COUNT"), CASE_CONTINUES), "1:hello|1:1|"));
    CHECK(said(run_with(executor, STEPS("COUNT"), CASE_CONTINUES), "1:2|"));
    CHECK(said(run(executor, (const char *const[]){NULL}), ""));
    CHECK(said(run(executor, STEPS("open 1", "COUNT")), "1:hello|1:1|"));
}

static void connections_are_kept_apart(struct executor *executor) {
    const struct result *result =
        run(executor, STEPS("open 1", "open 2", "2>COUNT", "BYE", "COUNT", "2>COUNT"));
    CHECK(said(result, "1:hello|2:hello|2:1|1:closed||2:2|"));
    CHECK(!result->steps[4].delivered && result->steps[5].delivered);
}

static void the_target_finds_a_peer_wherever_it_calls(struct executor *executor) {
    const struct result *result =
        run(executor, STEPS("open 1", "CALL up", "accept 2", "2>hi", "2>down", "accept 3"));
    CHECK(said(result, "1:hello|||2:up|1:relayed down2:closed||"));
    CHECK(result->steps[2].delivered && !result->steps[5].delivered);
}

static void a_sleep_is_not_idleness(struct executor *executor) {
    CHECK(said(run(executor, STEPS("open 1", "NAP", "NAP")), "1:hello|1:0 left|1:0 left|"));
}

static void faults_are_crashes_wherever_they_strike(struct executor *executor) {
    static const char *const commands[] = {"CRASH", "CAUGHT", "THREAD", "CHILD"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const struct result *result = run(executor, STEPS("open 1", commands[i], "COUNT"));
        error_set(&err, ERROR_MACHINE, "The command was %s.", commands[i]);
        CHECK(result->outcome == OUTCOME_CRASHED && result->step_count == 2);
        const struct crash *crash = result->crash;
        CHECK(crash->signal == SIGSEGV && crash->fault_address == 8 && crash->stack.len);
        CHECK(view_find(crash->maps, view_of_text("parlour")) != SIZE_MAX);
    }
}

static void other_endings_are_told_apart(struct executor *executor) {
    const struct result *result = run(executor, STEPS("open 1", "EXIT", "COUNT"));
    CHECK(result->outcome == OUTCOME_SERVER_FAILED && result->exit_status == 7 && result->crash);
    executor_ignore(executor, 1U << OUTCOME_SERVER_FAILED);
    result = run(executor, STEPS("open 1", "EXIT", "COUNT"));
    CHECK(result->outcome == OUTCOME_EXITED && result->exit_status == 7 && !result->crash);
    result = run(executor, STEPS("open 1", "HOG"));
    CHECK(result->outcome == OUTCOME_OUT_OF_MEMORY && result->crash);
    executor_set_timeout(executor, 50);
    result = run(executor, STEPS("open 1", "SPIN"));
    CHECK(result->outcome == OUTCOME_HUNG && result->crash->registers[CRASH_REGISTERS - 1]);
    executor_set_timeout(executor, 1000);
    CHECK(said(run(executor, STEPS("open 1", "COUNT")), "1:hello|1:1|"));
}

static size_t learn(struct executor *executor, const char *const *words, unsigned flags) {
    const struct result *result = run_with(executor, words, flags);
    size_t count = 0;
    for (const struct step_result *step = result->steps; step < result->steps + result->step_count;
         step++) {
        for (size_t i = 0; i < step->feature_count; i++, count++) {
            uint32_t edge = feature_edge(step->features[i]);
            CHECK(i == 0 || step->features[i - 1] < step->features[i]);
            CHECK(edge < executor_target(executor)->edge_count);
            const char *path =
                executor_module_path(executor, executor_edge_site(executor, edge).module);
            CHECK(path && strstr(path, "parlour"));
            executor_mark_known(executor, step->features[i]);
        }
    }
    return count;
}

static void known_features_are_left_out(struct executor *executor) {
    size_t all = learn(executor, STEPS("open 1", "COUNT"), CASE_ALL_FEATURES);
    CHECK(all > 0);
    CHECK(learn(executor, STEPS("open 1", "COUNT"), 0) == 0);
    CHECK(learn(executor, STEPS("open 1", "COUNT"), CASE_ALL_FEATURES) == all);
    const struct result *result = run(executor, STEPS("open 1", "COUNT", "RARE"));
    CHECK(!result->steps[1].feature_count && result->steps[2].feature_count);
}

int main(int argc, char **argv) {
    static void (*const tests[])(struct executor *) = {
        the_target_is_described,
        known_features_are_left_out,
        replies_belong_to_their_steps,
        each_case_of_a_batch_starts_clean,
        states_stack,
        a_case_continues_until_it_is_reset,
        connections_are_kept_apart,
        the_target_finds_a_peer_wherever_it_calls,
        a_sleep_is_not_idleness,
        faults_are_crashes_wherever_they_strike,
        other_endings_are_told_apart,
    };
    CHECK(argc == 3);
    struct executor_config config = {.argv = (char *[]){argv[2], "7001", NULL},
                                     .memory_bytes = 64 << 20};
    while (strcmp(executor_kind_name(config.kind), argv[1]) != 0)
        config.kind++;
    struct executor *executor = executor_start(&config, &err);
    CHECK(executor && executor_target(executor)->kind == config.kind);
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        tests[i](executor);
    executor_free(executor);
    return 0;
}
