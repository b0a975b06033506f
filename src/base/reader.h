/* The one checked way through bytes from outside. A call that fails consumes nothing. */
#pragma once

#include "base/buf.h"

struct reader {
    struct view rest;
};

static inline struct reader reader_of(const void *data, size_t len) {
    return (struct reader){view_of(data, len)};
}

static inline size_t reader_left(const struct reader *reader) {
    return reader->rest.len;
}

MUST_USE static inline bool reader_take(struct reader *reader, size_t len, struct view *taken) {
    if (len > reader->rest.len)
        return false;
    *taken = view_of(reader->rest.data, len);
    if (len)
        reader->rest = view_of(reader->rest.data + len, reader->rest.len - len);
    return true;
}

MUST_USE static inline bool reader_skip(struct reader *reader, size_t len) {
    struct view skipped;
    return reader_take(reader, len, &skipped);
}

MUST_USE static inline bool reader_copy(struct reader *reader, void *into, size_t len) {
    struct view taken;
    if (!reader_take(reader, len, &taken))
        return false;
    if (len)
        memcpy(into, taken.data, len);
    return true;
}

/* An unsigned integer of 1 to 8 bytes. */
MUST_USE static inline bool reader_uint(struct reader *reader, size_t width, bool big_endian,
                                        uint64_t *value) {
    struct view taken;
    if (!reader_take(reader, width, &taken))
        return false;
    *value = 0;
    for (size_t i = 0; i < width; i++)
        *value = *value << 8 | taken.data[big_endian ? i : width - 1 - i];
    return true;
}
