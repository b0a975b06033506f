#include "mutate/lengths.h"

enum {
    HEADER_BYTES = 16,   /* where the length of a whole message is looked for */
    MAX_SEARCHED = 2048, /* and where nested ones are */
    MAX_TRAILER = 4,     /* a checksum may follow what a length counts */
    MIN_OUTER = 4,       /* smaller values match by chance too often */
};

struct change {
    size_t start;
    size_t end;     /* of the removed bytes */
    size_t old_len; /* of the message */
    int64_t growth;
};

/* Whether a length that ends at `after` counts the rest of the message, or all of it. */
static bool counts_all(uint64_t value, size_t width, size_t after, const struct change *change) {
    size_t rest = change->old_len - after;
    if (value == rest)
        return width > 1 || after <= HEADER_BYTES || value >= MIN_OUTER;
    if (width == 1 || after > HEADER_BYTES || value < MIN_OUTER)
        return false;
    return value == change->old_len || (value < rest && rest - value <= MAX_TRAILER);
}

static bool counts_part(uint64_t value, size_t width, size_t after, const struct change *change) {
    if (after + value < change->end || after + value > change->old_len)
        return false;
    return width > 1 ? value > 0 || after == change->start
                     : value > 0 && value < ' ' && change->start - after < ' ';
}

static bool mend_at(uint8_t *message, size_t at, size_t width, bool big_endian, bool nested,
                    const struct change *change) {
    if (at + width > change->start)
        return false;
    uint64_t value = integer_load(message + at, width, big_endian);
    if (!counts_all(value, width, at + width, change) &&
        !(nested && big_endian && counts_part(value, width, at + width, change)))
        return false;
    uint64_t mended = value + (uint64_t)change->growth;
    if (mended >> (8 * width))
        return false;
    integer_store(message + at, width, big_endian, mended);
    return true;
}

void lengths_mend(struct buf *message, size_t offset, size_t removed, size_t added, bool nested) {
    if (removed == added)
        return;
    const struct change change = {
        .start = offset,
        .end = offset + removed,
        .old_len = message->len + removed - added,
        .growth = (int64_t)added - (int64_t)removed,
    };
    /* The low half of a wider integer passes for a 16-bit one, so those need no search. */
    size_t searched = MIN(offset, (size_t)(nested ? MAX_SEARCHED : HEADER_BYTES));
    for (size_t at = 0; at < searched; at++) {
        if (mend_at(message->data, at, 2, true, nested, &change) ||
            (at < HEADER_BYTES && mend_at(message->data, at, 2, false, nested, &change)))
            at++;
        else
            mend_at(message->data, at, 1, true, nested, &change);
    }
}
