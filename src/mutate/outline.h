/* Where a message has its strings, its numbers and its lengths. A description says so exactly, and
 * for plain bytes it is guessed. Mutations that work on an outline therefore serve both.
 *
 * patch.h edits an outlined message. stretch.h and pairs.h are the mutations that use it. */
#pragma once

#include "base/rng.h"
#include "spec/instance.h"

/* Bytes that may be replaced by others: a string field, a token, a line, or what a length counts.
 */
struct message_span {
    uint32_t offset;
    uint32_t len;
    uint32_t max_len; /* that its field has room for */
    uint16_t part;    /* in a described message, the field in which it lies */
    uint8_t prefix;   /* in plain bytes, the width of the length that stands before it */
    uint8_t weight;   /* for outline_draw_span() */
};

enum numeral { NUMERAL_BIG, NUMERAL_LITTLE, NUMERAL_DECIMAL, NUMERAL_VARINT, NUMERAL_BER };

/* The weights of spans, and the odds of lengths. */
enum { OUTLINE_RARELY = 1, OUTLINE_SOMETIMES = 3, OUTLINE_OFTEN = 7, OUTLINE_CERTAIN = 8 };

struct message_number {
    uint64_t value;
    uint32_t offset;
    uint32_t width;
    uint16_t part;        /* in a described message, its field */
    enum numeral numeral; /* in plain bytes, how it is written */
    uint8_t is_length;    /* how likely that is, from 0 to OUTLINE_CERTAIN */
    uint32_t start, end;  /* of the bytes that it then counts */
};

/* Starts zeroed, and borrows the message. */
struct outline {
    struct view bytes;
    const struct instance *fields; /* NULL for plain bytes */
    bool text;
    VEC(struct message_span) spans;
    VEC(struct message_number) numbers; /* by offset */
};

void outline_free(struct outline *outline);

/* These replace what the outline held. Of long plain bytes, only the beginning is looked at. */
void outline_fields(struct outline *outline, const struct instance *fields);
void outline_bytes(struct outline *outline, struct view bytes);

static inline struct view outline_view(const struct outline *outline,
                                       const struct message_span *span) {
    return view_slice(outline->bytes, span->offset, span->len);
}

/* Each gives NULL if the message has none. The likelier a length, the more often it is drawn. */
const struct message_span *outline_draw_span(const struct outline *outline, struct rng *rng);
const struct message_number *outline_draw_length(const struct outline *outline, struct rng *rng);

/* An offset at which a span or a number starts or ends, from `low` to `high`, or else `high`. */
size_t outline_draw_boundary(const struct outline *outline, size_t low, size_t high,
                             struct rng *rng);
