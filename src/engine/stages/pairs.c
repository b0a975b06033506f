/* Changes two related fields at once. mutate/pairs.c has the changes. */
#include "mutate/pairs.h"

#include "engine/stages/stage.h"

enum { CASES_PER_NUMBER = 4, UNSEEN_NUMBERS = 2 /* in binary of unknown format */ };

static bool plan(void *self, const struct round *round, size_t *count, struct error *err) {
    (void)self;
    (void)err;
    if (round_has_time_for(round, STRATEGY_PAIRS)) {
        const struct outline *outline = mutator_outline(round->turn->mutator, round->base);
        size_t numbers =
            outline->numbers.len + (outline->fields || outline->text ? 0 : UNSEEN_NUMBERS);
        *count = MIN(round->cases / 2, CASES_PER_NUMBER * numbers);
    }
    return true;
}

static bool make(void *self, const struct round *round, size_t index, struct candidate *candidate) {
    (void)self;
    (void)index;
    struct mutator *mutator = round->turn->mutator;
    patches_begin(&mutator->patches, &mutator->outline, rng_next(mutator->rng));
    return mutate_pair(&mutator->patches, mutator->rng) &&
           candidate_patch(mutator, candidate, round->base, STRATEGY_PAIRS);
}

const struct stage stage_pairs = {
    .name = "pairs", .strategies = 1U << STRATEGY_PAIRS, .plan = plan, .make = make};
