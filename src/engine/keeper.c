#include "engine/keeper.h"

#include "engine/trim.h"

#include <math.h>

void keeper_free(struct keeper *keeper) {
    VEC_FREE(&keeper->promised);
    recording_free(&keeper->best);
    recording_free(&keeper->scratch);
}

void keeper_begin_batch(struct keeper *keeper) {
    keeper->promised.len = 0;
    VEC_RESERVE(&keeper->promised, 1);
}

struct pending_find keeper_note(struct keeper *keeper, const struct execution *run) {
    const struct result *result = run->result;
    struct pending_find find = {.first_feature = keeper->promised.len};
    size_t step = 0;
    if (run->options.flags & CASE_COMPARISONS &&
        solver_advanced(keeper->solver, run->options.site, run->steps, result, &step))
        find.least_steps = step + 1;
    size_t novel =
        corpus_novel_steps(keeper->corpus, run->prefix, run->steps, result, run->mutated);
    find.promising = novel || find.least_steps;
    for (size_t i = 0; i < novel; i++)
        for (size_t k = 0; k < result->steps[i].feature_count; k++)
            if (corpus_values(keeper->corpus, &run->steps[i], &result->steps[i].features[k], 1))
                VEC_PUSH(&keeper->promised, result->steps[i].features[k]);
    find.feature_count = keeper->promised.len - find.first_feature;
    return find;
}

static bool has_feature(const struct result *result, uint32_t feature) {
    for (size_t i = 0; i < result->step_count; i++)
        for (size_t k = 0; k < result->steps[i].feature_count; k++)
            if (result->steps[i].features[k] == feature)
                return true;
    return false;
}

/* What the first run showed and the second lacks is unstable. What trimming loses later is not. */
static void note_unstable(struct keeper *keeper, const struct pending_find *find) {
    for (size_t i = 0; i < find->feature_count; i++) {
        const uint32_t *promised = &keeper->promised.items[find->first_feature + i];
        if (!has_feature(&keeper->best.result, *promised))
            coverage_mark_unstable(&keeper->corpus->coverage, promised, 1);
    }
}

/* Plays the steps that will be kept once more, to learn their known features too. */
static bool play_with_all_features(struct keeper *keeper, const struct admission_request *request,
                                   struct error *err) {
    struct recording partial = keeper->best;
    const struct step *steps = partial.talk.steps.items;
    size_t count = corpus_novel_steps(keeper->corpus, keeper->runner->prefix, steps,
                                      &partial.result, request->changed != NO_STEP);
    count = MAX(count, MIN(request->least_steps, result_sound_steps(&partial.result)));
    if (!count)
        return true;
    keeper->best = keeper->scratch;
    keeper->scratch = partial;
    return runner_play(keeper->runner, steps, count, case_with(CASE_ALL_FEATURES), &keeper->best,
                       err);
}

/* Leaves in `best` the form in which the candidate is to be admitted. */
static bool check_and_trim(struct keeper *keeper, struct candidate *candidate,
                           const struct pending_find *find, struct admission_request *request,
                           struct error *err) {
    struct runner *runner = keeper->runner;
    candidate_run_to_end(keeper->mutator, candidate);
    candidate_finalize(candidate);
    if (!runner_play(runner, candidate->list.steps.items, candidate->list.steps.len,
                     runner_free_features(runner), &keeper->best, err))
        return false;
    note_unstable(keeper, find);
    if (!request->least_steps &&
        !trim_recording(keeper->corpus, runner, &keeper->best, &keeper->scratch, request, err))
        return false;
    request->slowness = runner_slowness(runner, &keeper->best.result);
    return runner_known_features_are_free(runner) || play_with_all_features(keeper, request, err);
}

static double gain_of(const struct admission *admission) {
    if (admission->novelty <= NOVELTY_MINOR)
        return 0.05;
    return admission->edges ? 0.8 + 0.2 * log2(1.0 + (double)admission->edges) : 0.5;
}

bool keeper_keep(struct keeper *keeper, struct candidate *candidate,
                 const struct pending_find *find, struct find_totals *totals, struct error *err) {
    struct coverage *coverage = &keeper->corpus->coverage;
    const uint32_t *features = keeper->promised.items + find->first_feature;
    /* An earlier candidate may have brought the same. */
    if (!find->promising || (find->feature_count && !find->least_steps &&
                             !coverage_novelty(coverage, features, find->feature_count)))
        return true;

    struct admission_request request = {.least_steps = find->least_steps,
                                        .novelty = NOVELTY_STATE,
                                        .changed = candidate->changed,
                                        .origin = candidate->origin};
    if (!check_and_trim(keeper, candidate, find, &request, err))
        return false;
    struct admission admission =
        corpus_admit(keeper->corpus, keeper->runner->prefix, &keeper->best, &request);
    coverage_mark_seen(coverage, features, find->feature_count);
    if (!admission.last)
        return true;

    double gain = gain_of(&admission);
    strategies_count_find(keeper->mutator->strategies, candidate->message, candidate->strategy,
                          gain);
    totals->count++;
    totals->gain += gain;
    return reporter_found(keeper->runner->reporter, admission.last, err);
}
