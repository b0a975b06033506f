/* Shows that a case reports just those of its features that are not marked as known, whatever ran
 * before it, and that a sample of the known ones has those that were chosen for it. Prints a
 * summary as JSON, and exits with 1 on a difference.
 *
 * usage: novelty rewind|fork ROUNDS SEEDS -- PROGRAM... */
#include "base/map.h"
#include "base/rng.h"
#include "exec/executor.h"
#include "talk/seeds.h"

#include <stdio.h>

struct trial {
    struct executor *executor;
    struct rng rng;
    struct error err;
    struct map known;
    VEC(uint64_t) all, unknown; /* a step's number and a feature */
    size_t differences, reported, withheld, unsampled;
};

static void check(struct trial *trial, bool ok) {
    if (ok)
        return;
    fprintf(stderr, "novelty: %s\n", trial->err.text);
    exit(3);
}

static void play(struct trial *trial, const struct talk *talk, struct case_options options) {
    __auto_type list = options.flags & CASE_ALL_FEATURES ? &trial->all : &trial->unknown;
    options.flags |= rng_one_in(&trial->rng, 2) ? CASE_COMPARISONS : 0;
    const struct result *result =
        executor_run_one(trial->executor, talk->steps.items, talk->steps.len, options, &trial->err);
    check(trial, result);
    list->len = 0;
    for (uint64_t i = 0; i < result->step_count; i++)
        for (size_t k = 0; k < result->steps[i].feature_count; k++)
            VEC_PUSH(list, i << 32 | result->steps[i].features[k]);
}

/* Takes the place of the list of all features. */
static void play_sample(struct trial *trial, const struct talk *talk) {
    if (!trial->all.len)
        return;
    size_t all_len = trial->all.len;
    uint64_t chosen = trial->all.items[rng_below(&trial->rng, all_len)];
    uint32_t feature = (uint32_t)chosen;
    play(trial, talk,
         (struct case_options){CASE_ALL_FEATURES | CASE_SAMPLED, .wanted = &feature,
                               .wanted_count = 1});
    bool shown = false;
    VEC_EACH (item, &trial->all)
        shown |= *item == chosen;
    trial->differences += !shown;
    play(trial, talk, case_with(CASE_ALL_FEATURES | CASE_SAMPLED));
    trial->differences += trial->all.len > all_len || trial->all.len < trial->unknown.len;
    trial->unsampled += all_len - trial->all.len;
}

static void play_round(struct trial *trial, const struct talk *talk) {
    bool all_first = rng_one_in(&trial->rng, 2);
    play(trial, talk, case_with(all_first ? CASE_ALL_FEATURES : 0));
    play(trial, talk, case_with(all_first ? 0 : CASE_ALL_FEATURES));

    size_t matched = 0;
    VEC_EACH (item, &trial->all) {
        if (map_find(&trial->known, (uint32_t)*item))
            trial->withheld++;
        else if (matched < trial->unknown.len && trial->unknown.items[matched] == *item)
            matched++;
        else
            trial->differences++;
    }
    trial->differences += trial->unknown.len - matched;
    trial->reported += matched;
    play_sample(trial, talk);
    VEC_EACH (item, &trial->all)
        if (rng_one_in(&trial->rng, 4) && map_add(&trial->known, (uint32_t)*item, 0))
            executor_mark_known(trial->executor, (uint32_t)*item);
}

int main(int argc, char **argv) {
    static struct trial trial = {.rng = {1}};
    static struct seeds seeds;
    if (argc < 6)
        return 2;
    struct executor_config config = {
        .kind = strcmp(argv[1], "fork") == 0 ? EXECUTOR_FORK : EXECUTOR_REWIND, .argv = argv + 5};
    check(&trial, seeds_load(&seeds, argv[3], &trial.err));
    check(&trial, (trial.executor = executor_start(&config, &trial.err)));
    for (unsigned long left = strtoul(argv[2], NULL, 10); left; left--)
        play_round(&trial, &seeds.list.items[rng_below(&trial.rng, seeds.list.len)].talk);
    printf("{\"differences\": %zu, \"reported\": %zu, \"withheld\": %zu, \"unsampled\": %zu}\n",
           trial.differences, trial.reported, trial.withheld, trial.unsampled);
    executor_free(trial.executor);
    return trial.differences != 0;
}
