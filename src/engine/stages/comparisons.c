/* Input-to-state replacement, as in Redqueen and AFL++'s CmpLog. Plays the round's message with the
 * target's comparisons logged, and makes a candidate of each edit that the solver derives. */
#include "engine/stages/stage.h"

#include "mutate/lengths.h"

enum {
    MIN_EDITS = 64,
    LOGGED_CONTINUATIONS = 2, /* a message may be compared only when later ones come */
};

struct comparison_stage {
    struct candidate logged; /* the case whose comparisons gave the edits */
};

/* An entry is solved in its 1st, 2nd, 4th, 8th... turn, for the edits that there was no room for
 * before. The first is left out if the entry only runs a loop more often than another does, since
 * it then makes the same comparisons. */
static bool is_due(const struct tree_node *entry) {
    if (entry->turns == 0)
        return entry->novelty != NOVELTY_MINOR || entry->seed || entry->owned_edges;
    return (entry->turns & (entry->turns + 1)) == 0;
}

static size_t edit_limit(const struct round *round) {
    if (round->turn->config->no_comparisons || !round->base ||
        (round->kind == ROUND_ENTRY && !is_due(round->entry)) ||
        (round->kind == ROUND_CONTINUATION && !round->unexplored))
        return 0;
    /* A description has most of the values already, and an interpreter compares without end. */
    if (round->base->fields ||
        node_has_grammar(round->kind == ROUND_ENTRY ? round->entry : round->prefix))
        return round->cases / 2;
    return MAX((round->kind == ROUND_CONTINUATION ? 4 : 2) * round->cases, (size_t)MIN_EDITS);
}

static bool plan(void *self, const struct round *round, size_t *count, struct error *err) {
    struct candidate *logged = &((struct comparison_stage *)self)->logged;
    const struct turn *turn = round->turn;
    size_t limit = edit_limit(round);
    if (!limit)
        return true;
    candidate_plain(logged, round->base);
    candidate_extend(turn->mutator, logged, LOGGED_CONTINUATIONS);
    if (!runner_play(turn->runner, logged->list.steps.items, logged->list.steps.len,
                     case_with(CASE_COMPARISONS), turn->recording, err))
        return false;
    solver_plan(&turn->corpus->solver, buf_view(&round->base->step.data), &turn->recording->result,
                round->prefix->after.state->index, limit, turn->rng);
    *count = turn->corpus->solver.edits.len;
    return true;
}

/* False if the edit changes a head field, and the strategies do not allow that. */
static bool apply(const struct mutator *mutator, struct candidate *candidate,
                  const struct base_message *base, const struct edit *edit) {
    candidate_plain(candidate, base);
    edit_apply(edit, buf_view(&base->step.data), &candidate->bytes);
    if (!base->fields) {
        lengths_mend(&candidate->bytes, edit->offset, edit->removed, edit->len, false);
        candidate_use_bytes(mutator, candidate);
        return true;
    }
    instance_copy(&candidate->fields, base->fields);
    instance_overwrite(&candidate->fields, buf_view(&candidate->bytes));
    if (!strategies_allow(mutator->strategies, STRATEGY_HEAD) &&
        !instance_heads_equal(&candidate->fields, base->fields))
        return false;
    candidate_use_fields(mutator, candidate, STRATEGY_CONTENT);
    return true;
}

/* Logs the edit's comparison again, so that features/solver_progress.c can tell whether the target
 * now wants something else. The next flight, or the old message once more, brings that out. */
static void watch(const struct turn *turn, struct candidate *candidate,
                  const struct base_message *base, const struct edit *edit) {
    candidate->options = (struct case_options){.flags = CASE_COMPARISONS, .site = edit->site};
    if (turn->corpus->states.harness)
        candidate_extend(turn->mutator, candidate, 1);
    else if (strategies_allow(turn->mutator->strategies, STRATEGY_SEQUENCE))
        step_list_add(&candidate->list, &base->step);
}

static bool make(void *self, const struct round *round, size_t index, struct candidate *candidate) {
    const struct candidate *logged = &((struct comparison_stage *)self)->logged;
    const struct edit *edit = &round->turn->corpus->solver.edits.items[index];
    if (round->base->step.data.len + edit->len > TALK_MAX_MESSAGE ||
        !apply(round->turn->mutator, candidate, round->base, edit))
        return false;
    for (size_t i = 1; i <= edit->step; i++)
        step_list_add(&candidate->list, &logged->list.steps.items[i]);
    if (edit->watched)
        watch(round->turn, candidate, round->base, edit);
    return true;
}

static void free_stage(void *self) {
    candidate_free(&((struct comparison_stage *)self)->logged);
}

const struct stage stage_comparisons = {
    .name = "comparisons",
    .strategies = 1U << STRATEGY_CONTENT,
    .self_size = sizeof(struct comparison_stage),
    .plan = plan,
    .make = make,
    .free = free_stage,
};
