/* Shows that rewinding is exact: runs the same mutated cases on `rewind` and on `fork`, and one of
 * each round from a clean start too. Prints a summary as JSON, and exits with 1 on a difference.
 *
 * usage: exactness [--cases N] [--port P] [--env K=V] [--no-sandbox] [--once] SEEDS -- PROGRAM...
 * With --once, a case is a seed as it is, with nothing inserted or changed. */
#include "base/text.h"
#include "exec/executor.h"
#include "mutate/bytes.h"
#include "talk/seeds.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

enum { ROUND = 200, MAX_MESSAGE = 4096, MAX_SHOWN = 3, REWIND = 0, FORK = 1 };

struct trial {
    struct executor_config config;
    struct executor *executors[2];
    struct seeds seeds;
    struct rng rng;
    bool unchanged;
    struct error err;
    uint64_t cases, clean_starts, differences, replies, features;
    uint64_t outcomes[OUTCOME_SKIPPED + 1];
};

static void check(struct trial *trial, bool ok) {
    if (ok)
        return;
    fprintf(stderr, "exactness: %s\n", trial->err.text);
    exit(3);
}

static struct executor *start(struct trial *trial, enum executor_kind kind) {
    trial->config.kind = kind;
    struct executor *executor = executor_start(&trial->config, &trial->err);
    check(trial, executor);
    return executor;
}

static const struct talk *any_seed(struct trial *trial) {
    return &trial->seeds.list.items[rng_below(&trial->rng, trial->seeds.list.len)].talk;
}

static struct talk mutated(struct trial *trial, const struct talk *seed, size_t from) {
    struct talk talk = talk_copy(seed);
    struct rng *rng = &trial->rng;
    for (uint64_t left = rng_between(rng, 1, 3); left; left--) {
        const struct talk *donor = any_seed(trial);
        const struct step *gift = &donor->steps.items[rng_below(rng, donor->steps.len)];
        size_t at = rng_between(rng, MAX(from, (size_t)1), talk.steps.len);
        struct byte_sources sources = {.donor = buf_view(&gift->data), .max_len = MAX_MESSAGE};
        if (at == talk.steps.len || rng_one_in(rng, 4)) {
            if (gift->kind != STEP_OPEN)
                *VEC_INSERT(&talk.steps, at) = step_copy(gift);
        } else if (rng_one_in(rng, 8)) {
            step_free(&talk.steps.items[at]);
            VEC_REMOVE(&talk.steps, at);
        } else if (talk.steps.items[at].kind == STEP_SEND) {
            mutate_message(&talk.steps.items[at].data, &sources, rng);
        }
    }
    if (rng_one_in(rng, 8))
        talk_add(&talk, STEP_WAIT, 1)->wait_ms = rng_below(rng, 400000);
    if (rng_one_in(rng, 2))
        talk_add(&talk, rng_one_in(rng, 4) ? STEP_RESET : STEP_CLOSE, 1);
    return talk;
}

/* Edges go by their places, since each executor numbers gcc's in its own way. */
static void describe(struct buf *text, const struct executor *executor, const struct result *result,
                     size_t skipped) {
    text->len = 0;
    buf_printf(text, "outcome %d, status %d\n", result->outcome, result->exit_status);
    for (size_t i = skipped; i < result->step_count && result->outcome != OUTCOME_HUNG; i++) {
        const struct step_result *step = &result->steps[i];
        uint64_t sum = 0;
        for (size_t k = 0; k < step->feature_count; k++) {
            struct edge_site site = executor_edge_site(executor, feature_edge(step->features[k]));
            sum += view_hash(view_of(&site, sizeof site), step->features[k] % FEATURE_BUCKETS);
        }
        buf_printf(text, "step: delivered %d, work %u, %zu features %016" PRIx64 "\n",
                   step->delivered, step->work, step->feature_count, sum);
        for (size_t k = 0; k < step->reply_count; k++) {
            buf_printf(text, "  %d on %d: ", step->replies[k].kind, step->replies[k].connection);
            text_quote(text, step->replies[k].data);
            buf_add_byte(text, '\n');
        }
    }
}

static void compare(struct trial *trial, const struct talk *talk, size_t from, struct buf *rewound,
                    struct buf *other, const char *name) {
    if (view_equals(buf_view(rewound), buf_view(other)) || trial->differences++ >= MAX_SHOWN)
        return;
    struct buf text = {0};
    talk_format(talk, NULL, &text);
    fprintf(stderr, "%s-- from step %zu, rewind gives\n%s-- but %s gives\n%s\n", buf_text(&text),
            from, buf_text(rewound), name, buf_text(other));
    buf_free(&text);
}

static void tally(struct trial *trial, const struct result *result) {
    trial->outcomes[result->outcome]++;
    for (size_t i = 0; i < result->step_count; i++) {
        trial->replies += result->steps[i].reply_count;
        trial->features += result->steps[i].feature_count;
    }
}

static void run_all(struct trial *trial, int which, const struct talk *talks, size_t from,
                    struct buf *texts) {
    struct executor *executor = trial->executors[which];
    for (size_t done = 0; done < ROUND;) {
        for (size_t i = done; i < ROUND; i++)
            REQUIRE(executor_add(executor, talks[i].steps.items + from, talks[i].steps.len - from,
                                 case_with(CASE_ALL_FEATURES)));
        const struct result *result = executor_run(executor, &trial->err);
        check(trial, result);
        for (; done < ROUND && result->outcome != OUTCOME_SKIPPED; result++) {
            describe(&texts[done++], executor, result, 0);
            if (which == REWIND)
                tally(trial, result);
        }
    }
}

/* Freezes up to two states along the seed, and gives how many steps that took. */
static size_t freeze(struct trial *trial, struct executor *executor, const struct talk *seed,
                     const size_t *cuts) {
    check(trial, executor_pop_to(executor, 0, &trial->err));
    size_t from = 0;
    for (size_t i = 0; i < 2; i++) {
        if (cuts[i] <= from)
            continue;
        const struct result *result =
            executor_push(executor, seed->steps.items + from, cuts[i] - from, &trial->err);
        check(trial, result);
        if (result->outcome == OUTCOME_IDLE)
            from = cuts[i];
    }
    return from;
}

static void check_clean_start(struct trial *trial, const struct talk *talk, size_t from,
                              struct buf *rewound) {
    struct executor *clean = start(trial, EXECUTOR_FORK);
    const struct result *result = executor_run_one(clean, talk->steps.items, talk->steps.len,
                                                   case_with(CASE_ALL_FEATURES), &trial->err);
    check(trial, result);
    struct buf text = {0};
    describe(&text, clean, result, from);
    compare(trial, talk, from, rewound, &text, "a clean start");
    trial->clean_starts++;
    buf_free(&text);
    executor_free(clean);
}

static void play_round(struct trial *trial) {
    static struct buf texts[2][ROUND];
    struct talk talks[ROUND];
    const struct talk *seed = any_seed(trial);
    size_t cuts[2] = {[1] = rng_below(&trial->rng, seed->steps.len)};
    cuts[0] = rng_below(&trial->rng, cuts[1]);
    size_t from = freeze(trial, trial->executors[REWIND], seed, cuts);
    trial->differences += freeze(trial, trial->executors[FORK], seed, cuts) != from;

    for (size_t i = 0; i < ROUND; i++)
        talks[i] = trial->unchanged ? talk_copy(seed) : mutated(trial, seed, from);
    run_all(trial, REWIND, talks, from, texts[REWIND]);
    run_all(trial, FORK, talks, from, texts[FORK]);
    check_clean_start(trial, &talks[ROUND - 1], from, &texts[REWIND][ROUND - 1]);
    for (size_t i = 0; i < ROUND; i++) {
        compare(trial, &talks[i], from, &texts[REWIND][i], &texts[FORK][i], "fork");
        talk_free(&talks[i]);
    }
    trial->cases += ROUND;
}

static void print_summary(const struct trial *trial) {
    struct executor_stats stats[2];
    executor_stats(trial->executors[REWIND], &stats[REWIND]);
    executor_stats(trial->executors[FORK], &stats[FORK]);
    printf("{\"cases\": %" PRIu64 ", \"clean_starts\": %" PRIu64 ", \"differences\": %" PRIu64
           ", \"replies\": %" PRIu64 ", \"features\": %" PRIu64 ", \"exited\": %" PRIu64
           ", \"crashed\": %" PRIu64 ", \"hung\": %" PRIu64 ", \"unreachable\": %" PRIu64
           ", \"forks\": %" PRIu64 ", \"restarts\": %" PRIu64 ", \"run_ms\": [%" PRIu64 ", %" PRIu64
           "], \"spent\": {",
           trial->cases, trial->clean_starts, trial->differences, trial->replies, trial->features,
           trial->outcomes[OUTCOME_EXITED], trial->outcomes[OUTCOME_CRASHED],
           trial->outcomes[OUTCOME_HUNG], trial->outcomes[OUTCOME_UNREACHABLE], stats[REWIND].forks,
           stats[REWIND].restarts, stats[REWIND].run_ns / 1000000, stats[FORK].run_ns / 1000000);
    for (size_t i = 0; i < stats[REWIND].fork_reason_count; i++)
        printf("%s\"%s\": %" PRIu64, i ? ", " : "", stats[REWIND].fork_reasons[i].name,
               stats[REWIND].fork_reasons[i].count);
    puts("}}");
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"cases", required_argument, NULL, 'c'}, {"port", required_argument, NULL, 'p'},
        {"env", required_argument, NULL, 'e'},   {"no-sandbox", no_argument, NULL, 'n'},
        {"once", no_argument, NULL, 'o'},        {0}};
    static struct trial trial = {.config.seed = 1, .rng = {1}};
    static struct strings env;
    uint64_t wanted = ROUND;
    for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
        if (option == 'c')
            wanted = strtoull(optarg, NULL, 10);
        else if (option == 'p')
            check(&trial, endpoint_parse(view_of_text(optarg), &trial.config.port, &trial.err));
        else if (option == 'e')
            strings_add(&env, optarg);
        else if (option == 'n')
            trial.config.no_sandbox = true;
        else if (option == 'o')
            trial.unchanged = true;
        else
            return 2;
    }
    if (argc - optind < 3)
        return 2;
    check(&trial, seeds_load(&trial.seeds, argv[optind], &trial.err));
    trial.config.argv = argv + optind + 2;
    trial.config.env = env.items;
    trial.executors[REWIND] = start(&trial, EXECUTOR_REWIND);
    trial.executors[FORK] = start(&trial, EXECUTOR_FORK);
    while (trial.cases < wanted)
        play_round(&trial);
    print_summary(&trial);
    executor_free(trial.executors[REWIND]);
    executor_free(trial.executors[FORK]);
    return trial.differences != 0;
}
