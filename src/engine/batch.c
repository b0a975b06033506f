#include "engine/batch.h"

/* Beyond this, running a case twice after a wrong guess costs more than batching it saves. */
enum { MAX_GUESSED_CASE_NS = 125000 };

/* Some of a batch's candidates, by index. */
struct candidate_indices {
    size_t items[EXECUTOR_MAX_BATCH];
    size_t len;
};

void batch_free(struct batch *batch) {
    for (size_t i = 0; i < EXECUTOR_MAX_BATCH; i++)
        candidate_free(&batch->candidates[i]);
    crash_throttle_free(&batch->throttle);
    recording_free(&batch->recording);
}

void batch_begin(struct batch *batch, size_t limit, uint64_t case_ns) {
    REQUIRE(batch->len == 0);
    batch->limit = MIN(limit, (size_t)EXECUTOR_MAX_BATCH);
    batch->case_ns = case_ns;
    batch->totals = (struct batch_totals){0};
}

static struct reporter *reporter_of(const struct batch *batch) {
    return batch->runner->reporter;
}

static struct execution execution_of(const struct batch *batch, const struct candidate *candidate,
                                     const struct step *steps, const struct result *result) {
    return (struct execution){batch->runner->prefix, steps, result, candidate->options,
                              .mutated = candidate->changed != NO_STEP};
}

static struct steps_with_history with_history(const struct batch *batch,
                                              const struct candidate *candidate,
                                              const struct step *steps, size_t count) {
    const struct runner *runner = batch->runner;
    return (struct steps_with_history){.history = runner->history.items,
                                       .history_len = runner->history.len,
                                       .history_hash = runner->prefix->hash,
                                       .steps = steps,
                                       .count = count,
                                       .changed = candidate->changed};
}

/* By the clock, a crash costs more than its own case. update_crash_cost() charges all of that. */
static void teach_throttle(struct batch *batch, const struct candidate *candidate,
                           const struct execution *run) {
    const struct result *result = run->result;
    struct steps_with_history steps =
        with_history(batch, candidate, run->steps, result->step_count);
    uint64_t measured_ns = result->crash ? 0 : result->elapsed_ns;
    crash_throttle_learn(&batch->throttle, &steps, result->crash,
                         batch->runner->repeatable ? result_cost_ns(result) : measured_ns);
    crash_cost_count(reporter_of(batch)->crash_cost, result->crash, result->elapsed_ns);
}

/* Counts a candidate's result, and notes what is new in it. */
static void observe(struct batch *batch, size_t index, const struct execution *run) {
    struct candidate *candidate = &batch->candidates[index];
    const struct result *result = run->result;
    uint64_t case_ns = runner_case_ns(batch->runner, result);
    batch->totals.cases_ns += case_ns;
    batch->totals.execs++;
    for (size_t i = 0; i < result->step_count; i++)
        batch->runner->messages += result->steps[i].delivered && step_is_message(&run->steps[i]);
    corpus_note_cost(batch->corpus, case_ns);
    mutator_observe(batch->mutator, candidate, run, case_ns);
    teach_throttle(batch, candidate, run);
    if (candidate->sampled)
        plateau_add_sample(batch->plateau, result);
    batch->observer.observe(batch->observer.owner, candidate->number, run);
    if (candidate->is_throwaway)
        return;
    batch->pending[index] = keeper_note(batch->keeper, run);
    if (inspector_wants(batch->inspector, run, candidate->changed, candidate->origin)) {
        candidate_finalize(candidate);
        inspector_offer(batch->inspector, run);
    }
}

/* A mutated first step has been computed from the prefix already. */
static size_t first_uncomputed(const struct candidate *candidate) {
    return candidate->changed == 0 ? 1 : 0;
}

static bool needs_play(const struct batch *batch, const struct candidate *candidate) {
    size_t first = first_uncomputed(candidate);
    return runner_needs_play(batch->runner, candidate->list.steps.items + first,
                             candidate->list.steps.len - first);
}

/* Gets the candidate ready for the executor's batch. False if it has to be played alone. */
static bool prepare(struct batch *batch, struct candidate *candidate) {
    candidate->guessed = false;
    if (!needs_play(batch, candidate))
        return true;
    candidate_finalize(candidate);
    if (runner_precompute(batch->runner, candidate->list.steps.items, candidate->list.steps.len,
                          first_uncomputed(candidate), &candidate->precomputed))
        return true;
    candidate->guessed = batch->case_ns <= MAX_GUESSED_CASE_NS && runner_may_guess(batch->runner);
    return candidate->guessed;
}

/* Adds the candidates whose guessed fields turn out wrong to `alone`. */
static bool run_together(struct batch *batch, const struct candidate_indices *together,
                         struct candidate_indices *alone, struct error *err) {
    const struct result *results = runner_run(batch->runner, err);
    if (!results)
        return false;
    for (size_t i = 0; i < together->len; i++) {
        if (results[i].outcome == OUTCOME_SKIPPED)
            continue;
        struct candidate *candidate = &batch->candidates[together->items[i]];
        struct execution run =
            execution_of(batch, candidate, candidate->list.steps.items, &results[i]);
        bool suspected = reporter_suspect(reporter_of(batch), &run);
        if (candidate->guessed && !runner_guessed_right(batch->runner, &run)) {
            alone->items[alone->len++] = together->items[i];
            if (suspected)
                steps_record(&candidate->suspected_guess, run.steps, run.result);
            continue;
        }
        observe(batch, together->items[i], &run);
        if (!suspected)
            continue;
        candidate_finalize(candidate);
        if (!reporter_judge(reporter_of(batch), &run, err))
            return false;
    }
    return true;
}

/* A wrong guess that an oracle suspected is best reported with the right values. If the suspicion
 * goes away with those, the wrong ones matter, and they are played again as plain bytes. */
static bool run_alone(struct batch *batch, size_t index, struct error *err) {
    struct candidate *candidate = &batch->candidates[index];
    struct recording *recording = &batch->recording;
    struct talk *guess = &candidate->suspected_guess;
    if (!reporter_of(batch)->stopping) {
        if (!runner_play(batch->runner, candidate->list.steps.items, candidate->list.steps.len,
                         candidate->options, recording, err))
            return false;
        struct execution run =
            execution_of(batch, candidate, recording->talk.steps.items, &recording->result);
        observe(batch, index, &run);
        if (guess->steps.len && reporter_suspect(reporter_of(batch), &run))
            return true;
    }
    if (!guess->steps.len)
        return true;
    runner_pin_guesses(batch->runner, guess);
    return runner_play(batch->runner, guess->steps.items, guess->steps.len, case_with(0), recording,
                       err);
}

static bool run_all(struct batch *batch, struct error *err) {
    struct candidate_indices together, alone;
    together.len = alone.len = 0;
    for (size_t i = 0; i < batch->len; i++) {
        struct candidate *candidate = &batch->candidates[i];
        batch->pending[i] = (struct pending_find){0};
        if (!prepare(batch, candidate))
            alone.items[alone.len++] = i;
        else if (runner_add(batch->runner, candidate->list.steps.items, candidate->list.steps.len,
                            candidate->options))
            together.items[together.len++] = i;
    }
    bool ok = run_together(batch, &together, &alone, err);
    for (size_t i = 0; ok && i < alone.len; i++)
        ok = run_alone(batch, alone.items[i], err);
    return ok;
}

/* Finds that a stop cuts off are not marked as seen, so they can be found again. */
static bool keep_finds(struct batch *batch, struct error *err) {
    for (size_t i = 0; i < batch->len && !reporter_of(batch)->stopping; i++)
        if (!keeper_keep(batch->keeper, &batch->candidates[i], &batch->pending[i],
                         &batch->totals.finds, err))
            return false;
    return true;
}

static void update_crash_cost(struct batch *batch) {
    struct executor_stats stats;
    executor_stats(batch->runner->executor, &stats);
    int64_t cost_ns = crash_cost_update(reporter_of(batch)->crash_cost, stats.run_ns);
    if (!batch->runner->repeatable)
        crash_throttle_charge(&batch->throttle, cost_ns);
    batch->added_ns = 0;
}

bool batch_flush(struct batch *batch, struct error *err) {
    keeper_begin_batch(batch->keeper);
    bool ok = run_all(batch, err) && keep_finds(batch, err);
    while (batch->len)
        candidate_release(&batch->candidates[--batch->len]);
    update_crash_cost(batch);
    reporter_poll(reporter_of(batch));
    return ok;
}

/* The time that went into making a refused candidate counts as a cost of crashes. */
static bool passes_throttle(struct batch *batch, const struct candidate *candidate) {
    const struct reporter *reporter = reporter_of(batch);
    struct steps_with_history steps =
        with_history(batch, candidate, candidate->list.steps.items, candidate->list.steps.len);
    bool admitted = crash_throttle_admits(&batch->throttle, &steps, batch->mutator->rng);
    uint64_t before_ns = batch->added_ns;
    batch->added_ns = crash_throttle_is_active(&batch->throttle) ? reporter->config->now_ns() : 0;
    if (!admitted && before_ns && batch->added_ns)
        reporter->crash_cost->total_ns += (int64_t)(batch->added_ns - before_ns);
    return admitted;
}

bool batch_add(struct batch *batch, size_t number, struct error *err) {
    struct candidate *candidate = batch_slot(batch);
    if (!passes_throttle(batch, candidate))
        return true;
    candidate->number = number;
    candidate->sampled = strategies_allow(batch->mutator->strategies, STRATEGY_PLATEAU) &&
                         runner_known_features_are_free(batch->runner) &&
                         plateau_wants_sample(batch->plateau);
    if (candidate->sampled)
        candidate->options.flags |= CASE_ALL_FEATURES | CASE_ROUGH_PEAKS;
    return ++batch->len < batch->limit || batch_flush(batch, err);
}
