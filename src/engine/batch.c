#include "engine/batch.h"

#include "engine/trim.h"

#include <math.h>

/* Beyond this, running a case twice would cost more than batching it saves. */
enum { MAX_GUESSED_CASE_NS = 125000 };

void batch_free(struct batch *batch) {
    for (size_t i = 0; i < EXECUTOR_MAX_BATCH; i++)
        candidate_free(&batch->candidates[i]);
    candidate_free(&batch->probe);
    VEC_FREE(&batch->promised);
    crash_throttle_free(&batch->throttle);
    take_free(&batch->take);
    take_free(&batch->scratch);
}

static bool report_crash(struct batch *batch, const struct step *steps, const struct result *result,
                         struct error *err) {
    struct talk talk = {0};
    node_to_talk(batch->runner->prefix, &talk);
    size_t first = talk.steps.len;
    for (size_t i = 0; i < result->step_count; i++)
        VEC_PUSH(&talk.steps, step_copy(&steps[i]));
    result_record_replies(result, talk.steps.items + first, result->step_count);
    batch->totals.crashes++;
    batch->crash_cost.crashed = true;
    const struct oracle *oracle =
        oracles_suspect(batch->oracles, &(struct observation){&talk, result});
    uint64_t start_ns = batch->now_ns();
    bool reported =
        !oracle || batch->hooks->suspected(batch->hooks->owner, oracle, &talk, result, err);
    batch->crash_cost.total_ns += (int64_t)(batch->now_ns() - start_ns);
    talk_free(&talk);
    return reported;
}

static void check_in(struct batch *batch) {
    batch->stopping = batch->hooks->goes_on && !batch->hooks->goes_on(batch->hooks->owner);
}

bool batch_play(struct batch *batch, const struct step *steps, size_t count,
                struct case_options options, struct error *err) {
    struct take *take = &batch->take;
    check_in(batch);
    return runner_play(batch->runner, steps, count, options, take, err) &&
           (!take->result.crash || report_crash(batch, take->talk.steps.items, &take->result, err));
}

bool batch_announce(const struct batch *batch, const struct node *last, struct error *err) {
    struct talk talk = {0};
    node_to_talk(last, &talk);
    bool announced = batch->hooks->found(batch->hooks->owner, &talk, err);
    talk_free(&talk);
    return announced;
}

static struct strategy_stats *stats_of(const struct batch *batch,
                                       const struct candidate *candidate) {
    return &strategies_row(batch->mutator->strategies, candidate->message)[candidate->strategy];
}

static struct steps_with_history with_history(const struct batch *batch,
                                              const struct candidate *candidate,
                                              const struct step *steps, size_t count) {
    const struct runner *runner = batch->runner;
    return (struct steps_with_history){
        runner->history.items, runner->history.len, runner->prefix->hash, steps, count,
        candidate->changed};
}

/* Books a candidate's result, and notes what it promises. */
static void inspect(struct batch *batch, size_t index, const struct step *steps,
                    const struct result *result) {
    const struct candidate *candidate = &batch->candidates[index];
    struct pending_find *find = &batch->pending[index];
    uint64_t cases_ns = runner_case_ns(batch->runner, result);
    strategies_count(batch->mutator->strategies, candidate->message, candidate->strategy, cases_ns);
    corpus_note_cost(batch->corpus, cases_ns);
    batch->totals.cases_ns += cases_ns;
    batch->totals.execs++;
    struct steps_with_history run = with_history(batch, candidate, steps, result->step_count);
    uint64_t measured_ns =
        result->crash ? 0 : result->elapsed_ns; /* the crash_cost has a crash's */
    crash_throttle_learn(&batch->throttle, &run, result->crash,
                         batch->runner->repeatable ? result_cost_ns(result) : measured_ns);
    if (!result->crash)
        crash_cost_count_clean(&batch->crash_cost, result->elapsed_ns);
    for (size_t i = 0; i < result->step_count; i++) {
        batch->runner->messages += result->steps[i].delivered && step_is_message(&steps[i]);
        if (steps[i].kind == STEP_WAIT)
            batch->mutator->waited_ns += step_cost_ns(&result->steps[i]);
    }
    if (result->outcome == OUTCOME_UNREACHABLE)
        batch->mutator->reconnects = false;

    size_t step = 0;
    if (candidate->edit && solver_advanced(batch->solver, candidate->edit, steps, result, &step))
        find->least_steps = step + 1;
    size_t novel = corpus_novel_steps(batch->corpus, batch->runner->prefix, steps, result,
                                      candidate->changed != NO_STEP);
    find->promising = novel || find->least_steps;
    find->first_feature = batch->promised.len;
    for (size_t i = 0; i < novel; i++)
        for (size_t k = 0; k < result->steps[i].feature_count; k++)
            if (corpus_values(batch->corpus, &steps[i], &result->steps[i].features[k], 1))
                VEC_PUSH(&batch->promised, result->steps[i].features[k]);
    find->feature_count = batch->promised.len - find->first_feature;
}

static struct case_options options_of(const struct candidate *candidate) {
    return candidate->edit ? (struct case_options){CASE_COMPARISONS, candidate->edit->site}
                           : case_with(0);
}

/* A mutated step has been computed from the prefix already. */
static bool needs_play(const struct batch *batch, const struct candidate *candidate) {
    size_t first = candidate->changed == 0;
    return runner_needs_play(batch->runner, candidate->list.steps.items + first,
                             candidate->list.steps.len - first);
}

static bool run_alone(struct batch *batch, size_t index, struct error *err) {
    struct candidate *candidate = &batch->candidates[index];
    candidate_finalize(candidate);
    if (!batch_play(batch, candidate->list.steps.items, candidate->list.steps.len,
                    options_of(candidate), err))
        return false;
    inspect(batch, index, batch->take.talk.steps.items, &batch->take.result);
    return true;
}

/* Adds the candidates whose dependent fields turn out wrong to `alone`. */
static bool run_together(struct batch *batch, const size_t *indices, size_t count, size_t *alone,
                         size_t *alone_count, struct error *err) {
    const struct result *results = runner_run(batch->runner, err);
    for (size_t i = 0; results && i < count; i++) {
        struct candidate *candidate = &batch->candidates[indices[i]];
        if (results[i].outcome == OUTCOME_SKIPPED)
            continue;
        if (!candidate->is_precomputed && needs_play(batch, candidate) &&
            !runner_guessed_right(batch->runner, candidate->list.steps.items, &results[i])) {
            alone[(*alone_count)++] = indices[i];
            continue;
        }
        inspect(batch, indices[i], candidate->list.steps.items, &results[i]);
        if (!results[i].crash)
            continue;
        candidate_finalize(candidate);
        if (!report_crash(batch, candidate->list.steps.items, &results[i], err))
            return false;
    }
    return results;
}

static bool run_all(struct batch *batch, struct error *err) {
    size_t together[EXECUTOR_MAX_BATCH];
    size_t alone[EXECUTOR_MAX_BATCH];
    size_t together_count = 0;
    size_t alone_count = 0;
    for (size_t i = 0; i < batch->len; i++) {
        struct candidate *candidate = &batch->candidates[i];
        batch->pending[i] = (struct pending_find){0};
        bool dependent = needs_play(batch, candidate);
        if (dependent)
            candidate_finalize(candidate);
        candidate->is_precomputed =
            dependent &&
            runner_precompute(batch->runner, candidate->list.steps.items, candidate->list.steps.len,
                              candidate->changed == 0, &candidate->precomputed);
        if (dependent && !candidate->is_precomputed &&
            (batch->case_ns > MAX_GUESSED_CASE_NS || !runner_may_guess(batch->runner)))
            alone[alone_count++] = i;
        else if (runner_add(batch->runner, candidate->list.steps.items, candidate->list.steps.len,
                            options_of(candidate)))
            together[together_count++] = i;
    }
    if (!run_together(batch, together, together_count, alone, &alone_count, err))
        return false;
    for (size_t i = 0; i < alone_count && !batch->stopping; i++)
        if (!run_alone(batch, alone[i], err))
            return false;
    return true;
}

static double gain_of(const struct admission *admission) {
    if (admission->novelty <= NOVELTY_MINOR)
        return 0.05;
    return admission->edges ? 0.8 + 0.2 * log2(1.0 + (double)admission->edges) : 0.5;
}

/* Learns the known features too, of just the steps that will be kept. */
static bool complete_take(struct batch *batch, const struct admission_request *request,
                          struct error *err) {
    struct take partial = batch->take;
    const struct step *steps = partial.talk.steps.items;
    size_t count = corpus_novel_steps(batch->corpus, batch->runner->prefix, steps, &partial.result,
                                      request->changed != NO_STEP);
    count = MAX(count, MIN(request->least_steps, result_sound_steps(&partial.result)));
    if (!count)
        return true;
    batch->take = batch->scratch;
    batch->scratch = partial;
    return batch_play(batch, steps, count, case_with(CASE_ALL_FEATURES), err);
}

/* What the candidate promised and its rerun lacks is unstable. What trimming loses later is not. */
static void dismiss_missing(struct batch *batch, const struct pending_find *find) {
    for (size_t i = 0; i < find->feature_count; i++) {
        const uint32_t *promised = &batch->promised.items[find->first_feature + i];
        const struct take *take = &batch->take;
        size_t at = 0;
        while (at < take->features.len && take->features.items[at] != *promised)
            at++;
        if (at == take->features.len)
            coverage_mark_unstable(&batch->corpus->coverage, promised, 1);
    }
}

/* Plays a promising candidate again, now to the end, and adds what it shows once more. */
static bool keep(struct batch *batch, struct candidate *candidate, const struct pending_find *find,
                 struct error *err) {
    struct admission_request request = {find->least_steps, NOVELTY_STATE, candidate->changed,
                                        .origin = candidate->origin};
    candidate_run_to_end(batch->mutator, candidate);
    candidate_finalize(candidate);
    unsigned flags = runner_cheap_feature_flags(batch->runner);
    if (!batch_play(batch, candidate->list.steps.items, candidate->list.steps.len, case_with(flags),
                    err))
        return false;
    dismiss_missing(batch, find);
    if ((!request.least_steps && !batch->stopping &&
         !trim_take(batch->corpus, batch->runner, &batch->take, &batch->scratch, &request, err)) ||
        (!flags && !complete_take(batch, &request, err)))
        return false;
    struct admission admission =
        corpus_admit(batch->corpus, batch->runner->prefix, &batch->take, &request);
    if (!admission.last)
        return true;
    stats_of(batch, candidate)->finds++;
    stats_of(batch, candidate)->recent_gain += gain_of(&admission);
    batch->totals.finds++;
    batch->totals.gain += gain_of(&admission);
    return batch_announce(batch, admission.last, err);
}

static bool keep_all(struct batch *batch, struct error *err) {
    struct coverage *coverage = &batch->corpus->coverage;
    for (size_t i = 0; i < batch->len; i++) {
        const struct pending_find *find = &batch->pending[i];
        const uint32_t *features = batch->promised.items + find->first_feature;
        /* An earlier candidate may have brought the same. */
        if (!find->promising || (find->feature_count && !find->least_steps &&
                                 !coverage_novelty(coverage, features, find->feature_count)))
            continue;
        if (!keep(batch, &batch->candidates[i], find, err))
            return false;
        coverage_mark_seen(coverage, features, find->feature_count);
    }
    return true;
}

static void update_crash_cost(struct batch *batch) {
    struct executor_stats stats = {0};
    executor_stats(batch->runner->executor, &stats);
    int64_t cost_ns = crash_cost_update(&batch->crash_cost, stats.run_ns);
    if (!batch->runner->repeatable)
        crash_throttle_charge(&batch->throttle, cost_ns);
    batch->offered_ns = 0;
}

bool batch_flush(struct batch *batch, struct error *err) {
    batch->promised.len = 0;
    VEC_RESERVE(&batch->promised, 1);
    bool done = run_all(batch, err) && keep_all(batch, err);
    while (batch->len)
        candidate_release(&batch->candidates[--batch->len]);
    update_crash_cost(batch);
    check_in(batch);
    return done;
}

bool batch_add(struct batch *batch, struct error *err) {
    const struct candidate *candidate = batch_slot(batch);
    struct steps_with_history run =
        with_history(batch, candidate, candidate->list.steps.items, candidate->list.steps.len);
    bool admitted = crash_throttle_admits(&batch->throttle, &run, batch->mutator->rng);
    uint64_t before_ns = batch->offered_ns;
    batch->offered_ns = crash_throttle_is_active(&batch->throttle) ? batch->now_ns() : 0;
    if (!admitted) {
        batch->crash_cost.total_ns +=
            before_ns && batch->offered_ns ? (int64_t)(batch->offered_ns - before_ns) : 0;
        return true;
    }
    return ++batch->len < MIN(batch->limit, (size_t)EXECUTOR_MAX_BATCH) || batch_flush(batch, err);
}
