/* Bytes: a view borrows them, a buf owns them. */
#pragma once

#include "base/util.h"

#include <string.h>

struct view {
    const uint8_t *data; /* may be NULL when len is 0 */
    size_t len;
};

/* Starts zeroed. Growing it invalidates its views. */
struct buf {
    uint8_t *data;
    size_t len;
    size_t cap;
};

static inline struct view view_of(const void *data, size_t len) {
    return (struct view){data, len};
}

static inline struct view view_of_text(const char *text) {
    return view_of(text, strlen(text));
}

static inline struct view buf_view(const struct buf *buf) {
    return view_of(buf->data, buf->len);
}

/* At most len bytes from offset on; empty when offset is past the end. */
struct view view_slice(struct view view, size_t offset, size_t len);
bool view_equals(struct view a, struct view b);
bool view_starts_with(struct view view, struct view prefix);
bool view_ends_with(struct view view, struct view suffix);
/* The offset of the first needle, or SIZE_MAX. */
size_t view_find(struct view view, struct view needle);
uint64_t view_hash(struct view view, uint64_t seed);
/* A NUL-terminated copy for the caller to free. */
MUST_USE char *view_to_text(struct view view);

void buf_free(struct buf *buf);
/* Makes room for `extra` bytes past len. */
void buf_reserve(struct buf *buf, size_t extra);
/* Grows the buffer by len unset bytes and returns the first. */
uint8_t *buf_extend(struct buf *buf, size_t len);
/* Replaces `removed` bytes at offset with `added` unset ones and returns the first. */
uint8_t *buf_splice(struct buf *buf, size_t offset, size_t removed, size_t added);

/* The source of these must lie outside the buffer. */
void buf_set(struct buf *buf, struct view bytes);
void buf_add(struct buf *buf, struct view bytes);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_byte(struct buf *buf, uint8_t byte);
PRINTF(2, 3) void buf_printf(struct buf *buf, const char *format, ...);

/* The contents as a C string, valid until the next change. The NUL is not counted in len. */
const char *buf_text(struct buf *buf);
