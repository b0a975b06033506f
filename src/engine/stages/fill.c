/* Fills a span with bytes that take more room once the target escapes or decodes them. The span
 * keeps its length, which the target is known to accept. limits.c fills longer ones. */
#include "engine/stages/stage.h"

enum { CASES_PER_SPAN = 3 };

static bool plan(void *self, const struct round *round, size_t *count, struct error *err) {
    (void)self;
    (void)err;
    if (round_has_time_for(round, STRATEGY_FILL))
        *count =
            MIN(round->cases / 2,
                CASES_PER_SPAN * mutator_outline(round->turn->mutator, round->base)->spans.len);
    return true;
}

/* The longer a span, the more there is to expand. */
static const struct message_span *draw_long_span(const struct outline *outline, struct rng *rng) {
    const struct message_span *first = outline_draw_span(outline, rng);
    const struct message_span *second = outline_draw_span(outline, rng);
    return first->len >= second->len ? first : second;
}

static bool make(void *self, const struct round *round, size_t index, struct candidate *candidate) {
    (void)self;
    (void)index;
    struct mutator *mutator = round->turn->mutator;
    const struct message_span *span = draw_long_span(&mutator->outline, mutator->rng);
    candidate->bytes.len = 0;
    filler_write(filler_draw(mutator->rng), span->len, &candidate->bytes);
    patches_begin(&mutator->patches, &mutator->outline, rng_next(mutator->rng));
    patches_replace(&mutator->patches, span, buf_view(&candidate->bytes));
    return span->len && candidate_patch(mutator, candidate, round->base, STRATEGY_FILL);
}

const struct stage stage_fill = {
    .name = "fill", .strategies = 1U << STRATEGY_FILL, .plan = plan, .make = make};
