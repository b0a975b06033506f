/* Random mutation of the round's message: its head, its content, or the sequence around it. */
#include "engine/stages/stage.h"

/* A language has far more valid forms than the other fields of a message. */
enum { GRAMMAR_FACTOR = 4 };

/* Where the borrowing stage looks for a continuation, it mutates the messages that it borrows. */
static bool plan(void *self, const struct round *round, size_t *count, struct error *err) {
    (void)self;
    (void)err;
    bool borrows = round->kind == ROUND_CONTINUATION && mutator_may_borrow(round->turn->mutator);
    if (round->base && !borrows)
        *count = round->cases * (node_has_grammar(round->entry) ? GRAMMAR_FACTOR : 1);
    return true;
}

static bool make(void *self, const struct round *round, size_t index, struct candidate *candidate) {
    (void)self;
    (void)index;
    return candidate_mutate(round->turn->mutator, candidate, round->base);
}

const struct stage stage_mutation = {.name = "mutation", .plan = plan, .make = make};
