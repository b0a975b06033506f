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

void stages_init(struct stages *stages, const struct target_info *target,
                 const struct strategies *strategies) {
    *stages = (struct stages){0};
    for (size_t row = 0; row < COUNT_OF(stage_table); row++) {
        const struct stage *stage = stage_table[row];
        if (!has_capabilities(&target->can, &stage->needs) ||
            stage->strategies & ~strategies->allowed)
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

static bool run_stage(struct active_stage *active, const struct round *round, struct error *err) {
    struct batch *batch = round->turn->batch;
    size_t count = 0;
    if (!active->stage->plan(active->self, round, &count, err))
        return false;
    if (!count)
        return true;
    struct batch_totals before = batch->totals;
    for (size_t i = 0; i < count && round_has_room(round); i++)
        if (active->stage->make(active->self, round, i, batch_slot(batch)) &&
            !batch_add(batch, err))
            return false;
    bool ok = batch_flush(batch, err);
    active->execs += batch->totals.execs - before.execs;
    active->finds += batch->totals.finds.count - before.finds.count;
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
