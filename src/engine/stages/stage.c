#include "engine/stages/stage.h"

#include "engine/stages/table.h"

#define DECLARE_STAGE(name) extern const struct stage name;
#define POINT_TO_STAGE(name) &(name),

EACH_STAGE(DECLARE_STAGE)
static const struct stage *const stage_table[] = {EACH_STAGE(POINT_TO_STAGE)};

/* Each capability is a bool. Comparing them as bytes keeps this right when one is added. */
static bool has_capabilities(const struct capabilities *can, const struct capabilities *needs) {
    for (size_t i = 0; i < sizeof *needs; i++)
        if (((const uint8_t *)needs)[i] && !((const uint8_t *)can)[i])
            return false;
    return true;
}

void stages_init(struct stages *stages, const struct engine_config *config,
                 const struct strategies *strategies) {
    const struct target_info *target = executor_target(config->executor);
    *stages = (struct stages){0};
    for (size_t row = 0; row < COUNT_OF(stage_table); row++) {
        const struct stage *stage = stage_table[row];
        if (!has_capabilities(&target->can, &stage->needs) ||
            stage->strategies & ~strategies->allowed ||
            (stage->oracle && !oracles_have(config->oracles, oracle_named(stage->oracle))))
            continue;
        void *self = stage->self_size ? xcalloc(1, stage->self_size) : NULL;
        VEC_PUSH(&stages->active, {stage, self});
    }
}

void stages_free(struct stages *stages) {
    VEC_EACH (active, &stages->active) {
        if (active->stage->free)
            active->stage->free(active->self);
        free(active->self);
    }
    VEC_FREE(&stages->active);
}

struct stage_pass {
    const struct active_stage *active;
    const struct round *round;
};

static void show_to_stage(void *owner, size_t index, const struct execution *run) {
    const struct stage_pass *pass = owner;
    if (pass->active->stage->observe)
        pass->active->stage->observe(pass->active->self, pass->round, index, run);
}

static bool run_pass(const struct active_stage *active, const struct round *round, size_t count,
                     struct error *err) {
    struct batch *batch = round->turn->batch;
    struct stage_pass pass = {active, round};
    batch->observer = (struct batch_observer){show_to_stage, &pass};
    bool ok = true;
    for (size_t i = 0; ok && i < count && round_has_room(round); i++)
        if (active->stage->make(active->self, round, i, batch_slot(batch)))
            ok = batch_add(batch, i, err);
    ok = ok && batch_flush(batch, err);
    batch->observer = (struct batch_observer){0};
    return ok;
}

/* Making a case and sending it can take longer than running it, above all for a long message in a
 * small batch. Finds and crashes cost more besides, but are no stage's fault. */
static void charge_overhead(const struct stage *stage, const struct turn *turn, uint64_t spent_ns,
                            uint64_t cases_ns) {
    enum strategy spender =
        stage->strategies ? (enum strategy)__builtin_ctz(stage->strategies) : STRATEGY_CONTENT;
    strategies_spend(turn->mutator->strategies, spender, spent_ns - MIN(spent_ns, cases_ns));
}

static bool run_stage(struct active_stage *active, const struct round *round, struct error *err) {
    const struct stage *stage = active->stage;
    const struct batch_totals *totals = &round->turn->batch->totals;
    const struct batch_totals before = *totals;
    size_t count = 0;
    bool ok = stage->plan(active->self, round, &count, err);
    if (!count)
        return ok;
    const struct turn *turn = round->turn;
    uint64_t start_ns = turn_meter_ns(turn), reports = turn->runner->reporter->reports;
    while (ok && count) {
        ok = run_pass(active, round, count, err);
        count =
            stage->plan_more && round_has_room(round) ? stage->plan_more(active->self, round) : 0;
    }
    if (!stage->has_own_time && totals->finds.count == before.finds.count &&
        turn->runner->reporter->reports == reports)
        charge_overhead(stage, turn, turn_meter_ns(turn) - start_ns,
                        totals->cases_ns - before.cases_ns);
    active->execs += totals->execs - before.execs;
    active->finds += totals->finds.count - before.finds.count;
    return ok;
}

bool stages_run(struct round *round, const struct base_message *base, struct error *err) {
    bool ok = true;
    round->base = base;
    VEC_EACH (active, &round->turn->stages->active)
        if (ok && active->stage->plan && !turn_is_stopping(round->turn))
            ok = run_stage(active, round, err);
    round->base = NULL;
    return ok;
}

bool stages_follow_up(const struct round *ended, struct error *err) {
    VEC_EACH (active, &ended->turn->stages->active)
        if (active->stage->follow_up && !turn_is_stopping(ended->turn) &&
            !active->stage->follow_up(active->self, ended, err))
            return false;
    return true;
}
