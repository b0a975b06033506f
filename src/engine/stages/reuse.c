/* Puts a name or an id from earlier in the conversation into the message. */
#include "engine/names.h"
#include "engine/stages/stage.h"

enum { CASES_PER_SPAN = 3 };

static bool plan(void *self, const struct round *round, size_t *count, struct error *err) {
    (void)self;
    (void)err;
    if (round_has_time_for(round, STRATEGY_REUSE))
        *count =
            MIN(round->cases / 2,
                CASES_PER_SPAN * mutator_outline(round->turn->mutator, round->base)->spans.len);
    return true;
}

/* Bytes that may be a binary id: an integer field, or any few of a plain message. */
static bool draw_id_span(const struct outline *outline, struct message_span *span,
                         struct rng *rng) {
    if (outline->fields && outline->numbers.len) {
        const struct message_number *number =
            &outline->numbers.items[rng_below(rng, outline->numbers.len)];
        *span = (struct message_span){number->offset, number->width, number->width, number->part};
        return !number->is_length;
    }
    uint32_t width = 2U << rng_below(rng, 3);
    size_t len =
        rng_one_in(rng, 2) ? MIN(outline->bytes.len, (size_t)2 * width) : outline->bytes.len;
    if (outline->fields || len < width)
        return false;
    *span = (struct message_span){(uint32_t)rng_below(rng, len - width + 1), width, width};
    return true;
}

static bool make(void *self, const struct round *round, size_t index, struct candidate *candidate) {
    (void)self;
    (void)index;
    struct mutator *mutator = round->turn->mutator;
    const struct outline *outline = &mutator->outline;
    struct message_span id;
    bool binary =
        !outline->text && rng_one_in(mutator->rng, 2) && draw_id_span(outline, &id, mutator->rng);
    const struct message_span *span = binary ? &id : outline_draw_span(outline, mutator->rng);
    if (!span)
        return false;
    struct view name = binary ? names_recall_id(mutator, id.offset, id.len) : names_recall(mutator);
    if (!name.len || view_equals(name, outline_view(outline, span)))
        return false;
    patches_begin(&mutator->patches, outline, rng_next(mutator->rng));
    patches_replace(&mutator->patches, span, name);
    return candidate_patch(mutator, candidate, round->base, STRATEGY_REUSE);
}

const struct stage stage_reuse = {
    .name = "reuse", .strategies = 1U << STRATEGY_REUSE, .plan = plan, .make = make};
