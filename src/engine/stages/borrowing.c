/* Tries messages from all over the corpus after the prefix, half as they are and half mutated. */
#include "engine/stages/stage.h"

static bool plan(void *self, const struct round *round, size_t *count, struct error *err) {
    (void)self;
    (void)err;
    if (round->kind == ROUND_CONTINUATION && mutator_may_borrow(round->turn->mutator))
        *count = round->cases;
    return true;
}

static bool make(void *self, const struct round *round, size_t index, struct candidate *candidate) {
    (void)self;
    (void)index;
    const struct turn *turn = round->turn;
    const struct tree_node *other =
        rng_one_in(turn->rng, 4) ? corpus_draw_continuation(round->prefix, turn->rng) : NULL;
    if (!other || !step_is_message(&other->step))
        other = corpus_draw_message(turn->corpus, round->prefix->after.state, turn->rng);
    if (!other)
        return false;
    struct base_message base = base_from_node(other);
    if (rng_one_in(turn->rng, 2) || !candidate_mutate(turn->mutator, candidate, &base))
        candidate_plain(candidate, &base);
    return true;
}

const struct stage stage_borrowing = {
    .name = "borrowing", .strategies = 1U << STRATEGY_SEQUENCE, .plan = plan, .make = make};
