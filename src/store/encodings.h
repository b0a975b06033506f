/* Undoes the encodings in which servers commonly send data, so that a secret can be looked for in
 * each. Nothing says where an encoded part begins, so every decoder runs over the whole text, once
 * for each alignment, and most of what comes out is noise. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

/* The bytes of the text from `start` up to `end`. */
struct text_range {
    size_t start;
    size_t end;
};

/* One way to read a text. Starts zeroed, and may be used for one reading after another. */
struct decoding {
    struct buf bytes;
    VEC(struct text_range) sources; /* for each byte, the part of the text that gave it */
};

size_t encoding_count(void);

/* Encoding 0 is the text as it is. One that plainly does not apply gives no bytes. */
void encoding_undo(size_t encoding, struct view text, struct decoding *out);

void decoding_free(struct decoding *decoding);
