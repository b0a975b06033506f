#include "engine/batch.h"

#include "engine/trim.h"

#include <math.h>

/* Beyond this, running a case twice would cost more than batching it saves. */
enum { DEAREST_GUESS_NS = 125000 };

void batch_free(struct batch *batch) {
    for (size_t i = 0; i < EXECUTOR_MAX_BATCH; i++)
        trial_free(&batch->trials[i]);
    trial_free(&batch->probe);
    VEC_FREE(&batch->promised);
    wary_free(&batch->wary);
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
    batch->harvest.crashes++;
    batch->toll.crashed = true;
    const struct oracle *oracle =
        oracles_suspect(batch->oracles, &(struct observation){&talk, result});
    uint64_t start_ns = batch->now_ns();
    bool reported =
        !oracle || batch->hooks->suspected(batch->hooks->owner, oracle, &talk, result, err);
    batch->toll.total_ns += (int64_t)(batch->now_ns() - start_ns);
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

static struct tally *tally_of(const struct batch *batch, const struct trial *trial) {
    return &strategies_row(batch->maker->strategies, trial->message)[trial->strategy];
}

static struct venture venture_of(const struct batch *batch, const struct trial *trial,
                                 const struct step *steps, size_t count) {
    const struct runner *runner = batch->runner;
    return (struct venture){
        runner->history.items, runner->history.len, runner->prefix->hash, steps, count,
        trial->changed};
}

/* Books a trial's result, and notes what it promises. */
static void inspect(struct batch *batch, size_t index, const struct step *steps,
                    const struct result *result) {
    const struct trial *trial = &batch->trials[index];
    struct prospect *prospect = &batch->prospects[index];
    uint64_t price_ns = runner_price(batch->runner, result);
    strategies_count(batch->maker->strategies, trial->message, trial->strategy, price_ns);
    corpus_note_price(batch->corpus, price_ns);
    batch->harvest.price_ns += price_ns;
    batch->harvest.execs++;
    struct venture venture = venture_of(batch, trial, steps, result->step_count);
    uint64_t measured_ns = result->crash ? 0 : result->elapsed_ns; /* the toll has a crash's */
    wary_learn(&batch->wary, &venture, result->crash,
               batch->runner->repeatable ? result_cost_ns(result) : measured_ns);
    if (!result->crash)
        toll_count_calm(&batch->toll, result->elapsed_ns);
    for (size_t i = 0; i < result->step_count; i++) {
        batch->runner->messages += result->steps[i].delivered && step_is_message(&steps[i]);
        if (steps[i].kind == STEP_WAIT)
            batch->maker->waited_ns += step_cost_ns(&result->steps[i]);
    }
    if (result->outcome == OUTCOME_UNREACHABLE)
        batch->maker->reconnects = false;

    size_t step = 0;
    if (trial->edit && solver_advanced(batch->solver, trial->edit, steps, result, &step))
        prospect->least_steps = step + 1;
    size_t novel = corpus_novel_steps(batch->corpus, batch->runner->prefix, steps, result,
                                      trial->changed != SIZE_MAX);
    prospect->promising = novel || prospect->least_steps;
    prospect->first_feature = batch->promised.len;
    for (size_t i = 0; i < novel; i++)
        for (size_t k = 0; k < result->steps[i].feature_count; k++)
            if (corpus_values(batch->corpus, &steps[i], &result->steps[i].features[k], 1))
                VEC_PUSH(&batch->promised, result->steps[i].features[k]);
    prospect->feature_count = batch->promised.len - prospect->first_feature;
}

static struct case_options options_of(const struct trial *trial) {
    return trial->edit ? (struct case_options){CASE_COMPARISONS, trial->edit->site} : case_with(0);
}

/* A mutated step has been computed from the prefix already. */
static bool needs_play(const struct batch *batch, const struct trial *trial) {
    size_t first = trial->changed == 0;
    return runner_needs_play(batch->runner, trial->draft.steps.items + first,
                             trial->draft.steps.len - first);
}

static bool run_alone(struct batch *batch, size_t index, struct error *err) {
    struct trial *trial = &batch->trials[index];
    trial_settle(trial);
    if (!batch_play(batch, trial->draft.steps.items, trial->draft.steps.len, options_of(trial),
                    err))
        return false;
    inspect(batch, index, batch->take.talk.steps.items, &batch->take.result);
    return true;
}

/* Adds the trials whose dependent fields turn out wrong to `alone`. */
static bool run_together(struct batch *batch, const size_t *indices, size_t count, size_t *alone,
                         size_t *alone_count, struct error *err) {
    const struct result *results = runner_run(batch->runner, err);
    for (size_t i = 0; results && i < count; i++) {
        struct trial *trial = &batch->trials[indices[i]];
        if (results[i].outcome == OUTCOME_SKIPPED)
            continue;
        if (!trial->is_foreseen && needs_play(batch, trial) &&
            !runner_guessed_right(batch->runner, trial->draft.steps.items, &results[i])) {
            alone[(*alone_count)++] = indices[i];
            continue;
        }
        inspect(batch, indices[i], trial->draft.steps.items, &results[i]);
        if (!results[i].crash)
            continue;
        trial_settle(trial);
        if (!report_crash(batch, trial->draft.steps.items, &results[i], err))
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
        struct trial *trial = &batch->trials[i];
        batch->prospects[i] = (struct prospect){0};
        bool dependent = needs_play(batch, trial);
        if (dependent)
            trial_settle(trial);
        trial->is_foreseen = dependent && runner_foresee(batch->runner, trial->draft.steps.items,
                                                         trial->draft.steps.len,
                                                         trial->changed == 0, &trial->foreseen);
        if (dependent && !trial->is_foreseen &&
            (batch->case_ns > DEAREST_GUESS_NS || !runner_may_guess(batch->runner)))
            alone[alone_count++] = i;
        else if (runner_add(batch->runner, trial->draft.steps.items, trial->draft.steps.len,
                            options_of(trial)))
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
    if (admission->merit <= MERIT_HITS)
        return 0.05;
    return admission->edges ? 0.8 + 0.2 * log2(1.0 + (double)admission->edges) : 0.5;
}

/* Learns the known features too, of just the steps that will be kept. */
static bool complete_take(struct batch *batch, const struct claim *claim, struct error *err) {
    struct take partial = batch->take;
    const struct step *steps = partial.talk.steps.items;
    size_t count = corpus_novel_steps(batch->corpus, batch->runner->prefix, steps, &partial.result,
                                      claim->changed != SIZE_MAX);
    count = MAX(count, MIN(claim->least_steps, result_sound_steps(&partial.result)));
    if (!count)
        return true;
    batch->take = batch->scratch;
    batch->scratch = partial;
    return batch_play(batch, steps, count, case_with(CASE_ALL_FEATURES), err);
}

/* What the trial promised and its rerun lacks is unstable. What trimming loses later is not. */
static void dismiss_missing(struct batch *batch, const struct prospect *prospect) {
    for (size_t i = 0; i < prospect->feature_count; i++) {
        const uint32_t *promised = &batch->promised.items[prospect->first_feature + i];
        const struct take *take = &batch->take;
        size_t at = 0;
        while (at < take->features.len && take->features.items[at] != *promised)
            at++;
        if (at == take->features.len)
            coverage_dismiss(&batch->corpus->coverage, promised, 1);
    }
}

/* Plays a promising trial again, now to the end, and adds what it shows once more. */
static bool keep(struct batch *batch, struct trial *trial, const struct prospect *prospect,
                 struct error *err) {
    struct claim claim = {prospect->least_steps, MERIT_STATE, trial->changed,
                          .origin = trial->origin};
    trial_finish(batch->maker, trial);
    trial_settle(trial);
    unsigned flags = runner_thrifty_flags(batch->runner);
    if (!batch_play(batch, trial->draft.steps.items, trial->draft.steps.len, case_with(flags), err))
        return false;
    dismiss_missing(batch, prospect);
    if ((!claim.least_steps && !batch->stopping &&
         !trim_take(batch->corpus, batch->runner, &batch->take, &batch->scratch, &claim, err)) ||
        (!flags && !complete_take(batch, &claim, err)))
        return false;
    struct admission admission =
        corpus_admit(batch->corpus, batch->runner->prefix, &batch->take, &claim);
    if (!admission.last)
        return true;
    tally_of(batch, trial)->finds++;
    tally_of(batch, trial)->recent_gain += gain_of(&admission);
    batch->harvest.finds++;
    batch->harvest.gain += gain_of(&admission);
    return batch_announce(batch, admission.last, err);
}

static bool keep_all(struct batch *batch, struct error *err) {
    struct coverage *coverage = &batch->corpus->coverage;
    for (size_t i = 0; i < batch->len; i++) {
        const struct prospect *prospect = &batch->prospects[i];
        const uint32_t *features = batch->promised.items + prospect->first_feature;
        /* An earlier trial may have brought the same. */
        if (!prospect->promising || (prospect->feature_count && !prospect->least_steps &&
                                     !coverage_merit(coverage, features, prospect->feature_count)))
            continue;
        if (!keep(batch, &batch->trials[i], prospect, err))
            return false;
        coverage_waive(coverage, features, prospect->feature_count);
    }
    return true;
}

static void settle_toll(struct batch *batch) {
    struct executor_stats stats = {0};
    executor_stats(batch->runner->executor, &stats);
    int64_t cost_ns = toll_settle(&batch->toll, stats.run_ns);
    if (!batch->runner->repeatable)
        wary_charge(&batch->wary, cost_ns);
    batch->offered_ns = 0;
}

bool batch_flush(struct batch *batch, struct error *err) {
    batch->promised.len = 0;
    VEC_RESERVE(&batch->promised, 1);
    bool done = run_all(batch, err) && keep_all(batch, err);
    while (batch->len)
        trial_shed(&batch->trials[--batch->len]);
    settle_toll(batch);
    check_in(batch);
    return done;
}

bool batch_add(struct batch *batch, struct error *err) {
    const struct trial *trial = batch_slot(batch);
    struct venture venture =
        venture_of(batch, trial, trial->draft.steps.items, trial->draft.steps.len);
    bool admitted = wary_admits(&batch->wary, &venture, batch->maker->rng);
    uint64_t before_ns = batch->offered_ns;
    batch->offered_ns = wary_is_alert(&batch->wary) ? batch->now_ns() : 0;
    if (!admitted) {
        batch->toll.total_ns +=
            before_ns && batch->offered_ns ? (int64_t)(batch->offered_ns - before_ns) : 0;
        return true;
    }
    return ++batch->len < MIN(batch->limit, (size_t)EXECUTOR_MAX_BATCH) || batch_flush(batch, err);
}
