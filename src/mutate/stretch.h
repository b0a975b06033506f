/* A stretch is one way to make a message longer, with the amount left open: it grows one span, or
 * repeats one token or part. So the same change can be made at many sizes, in search of a limit. */
#pragma once

#include "mutate/patch.h"

enum stretch_kind {
    STRETCH_GROW,        /* adds so many bytes to a span */
    STRETCH_REPEAT_SPAN, /* adds so many copies of one */
    STRETCH_REPEAT_PART, /* or of an item in a described list */
};

/* Borrows from the outline's message. */
struct stretch {
    enum stretch_kind kind;
    uint64_t guess;   /* settles all that is left to chance, the same at every size */
    size_t max_count; /* that there is room for */

    struct message_span span;
    struct view separator; /* before each copy of the span */
    size_t list;           /* STRETCH_REPEAT_PART: the part that holds the items */

    /* The caller may set one of these. It is what a span grows by, or what a copy says. */
    struct view filler; /* is repeated to the length that is needed */
    struct view name;   /* is taken whole */
};

/* False if the message has nothing to grow, or to repeat. */
MUST_USE bool stretch_draw_growth(struct stretch *stretch, const struct outline *outline,
                                  struct rng *rng);
MUST_USE bool stretch_draw_repetition(struct stretch *stretch, const struct outline *outline,
                                      struct rng *rng);

struct stretch stretch_repeating(const struct outline *outline, const struct message_span *span,
                                 struct rng *rng);

/* The least that each count adds to the message. */
size_t stretch_unit_len(const struct stretch *stretch);

/* Appends what the span becomes, unless the kind is STRETCH_REPEAT_PART. */
void stretch_write_span(const struct stretch *stretch, const struct outline *outline, size_t count,
                        struct buf *out);

/* As a count: as many as fit into the message. */
#define STRETCH_TO_THE_FULL SIZE_MAX

/* Uses `set` as scratch space. False if the message would be longer than `max_len`. */
MUST_USE bool stretch_apply(const struct stretch *stretch, const struct outline *outline,
                            size_t count, size_t max_len, struct patch_set *set,
                            struct edited_message out);

/* Bytes that take more room once they are escaped, quoted, decoded or converted. */
struct view filler_draw(struct rng *rng);

/* Appends `len` bytes: the filler, over and over. */
void filler_write(struct view filler, size_t len, struct buf *out);
