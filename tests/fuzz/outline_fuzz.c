/* What is guessed of any message lies within it, and an edit by that guess keeps to its limit. */
#include "mutate/pairs.h"
#include "mutate/stretch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { EDITS = 8, MOST_GROWTH = 2000 };

static void edit(const struct outline *outline, struct rng *rng) {
    size_t max_len = outline->bytes.len + MOST_GROWTH;
    struct patch_set patches = {0};
    struct buf bytes = {0};
    struct edited_message edited = {&bytes};
    struct stretch stretch;
    if ((rng_one_in(rng, 2) ? stretch_draw_growth : stretch_draw_repetition)(&stretch, outline,
                                                                             rng) &&
        stretch_apply(&stretch, outline, rng_below(rng, MOST_GROWTH), max_len, &patches, edited))
        REQUIRE(bytes.len <= max_len);
    patches_begin(&patches, outline, rng_next(rng));
    if (mutate_pair(&patches, rng) && patches_apply(&patches, max_len, edited))
        REQUIRE(bytes.len <= max_len);
    buf_free(&bytes);
    patches_free(&patches);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct outline outline = {0};
    outline_bytes(&outline, view_of(data, size));
    VEC_EACH (span, &outline.spans)
        REQUIRE((size_t)span->offset + span->len <= size);
    VEC_EACH (number, &outline.numbers) {
        REQUIRE((size_t)number->offset + number->width <= size);
        REQUIRE(!number->is_length || (number->start <= number->end && number->end <= size));
    }
    struct rng rng = {view_hash(outline.bytes, 0)};
    for (size_t i = 0; i < EDITS; i++)
        edit(&outline, &rng);
    outline_free(&outline);
    return 0;
}
