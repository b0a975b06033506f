/* Integers inside messages, and guesses at which of them are lengths. */
#pragma once

#include "base/buf.h"

static inline uint64_t integer_load(const uint8_t *at, size_t width, bool big_endian) {
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | at[big_endian ? i : width - 1 - i];
    return value;
}

static inline void integer_store(uint8_t *at, size_t width, bool big_endian, uint64_t value) {
    for (size_t i = 0; i < width; i++, value >>= 8)
        at[big_endian ? width - 1 - i : i] = (uint8_t)value;
}

/* Call when `removed` bytes at `offset` have been replaced by `added` ones. Adjusts the integers
 * before them that look like the length of a part that holds the change. `nested` also takes
 * weaker guesses: parts that end before the message does. */
void lengths_mend(struct buf *message, size_t offset, size_t removed, size_t added, bool nested);
