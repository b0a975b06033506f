#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

struct view view_slice(struct view view, size_t offset, size_t len) {
    if (offset >= view.len)
        return view_of(NULL, 0);
    return view_of(view.data + offset, MIN(len, view.len - offset));
}

bool view_equals(struct view a, struct view b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

bool view_starts_with(struct view view, struct view prefix) {
    return view_equals(view_slice(view, 0, prefix.len), prefix);
}

bool view_ends_with(struct view view, struct view suffix) {
    return view.len >= suffix.len &&
           view_equals(view_slice(view, view.len - suffix.len, suffix.len), suffix);
}

size_t view_find(struct view view, struct view needle) {
    if (needle.len == 0)
        return 0;
    if (view.len < needle.len)
        return SIZE_MAX;
    const uint8_t *found = memmem(view.data, view.len, needle.data, needle.len);
    return found ? (size_t)(found - view.data) : SIZE_MAX;
}

uint64_t view_hash(struct view view, uint64_t seed) {
    return XXH3_64bits_withSeed(view.data, view.len, seed);
}

char *view_to_text(struct view view) {
    char *text = xcalloc(view.len + 1, 1);
    if (view.len)
        memcpy(text, view.data, view.len);
    return text;
}

void buf_free(struct buf *buf) {
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_reserve(struct buf *buf, size_t extra) {
    if (buf->data && extra <= buf->cap - buf->len)
        return;
    REQUIRE(extra < SIZE_MAX / 2 - buf->len);
    buf->cap = MAX(buf->len + extra, buf->cap * 2);
    buf->data = xrealloc(buf->data, buf->cap, 1);
}

uint8_t *buf_extend(struct buf *buf, size_t len) {
    buf_reserve(buf, len);
    buf->len += len;
    return buf->data + buf->len - len;
}

uint8_t *buf_splice(struct buf *buf, size_t offset, size_t removed, size_t added) {
    REQUIRE(offset <= buf->len && removed <= buf->len - offset);
    buf_reserve(buf, added > removed ? added - removed : 0);
    uint8_t *at = buf->data + offset;
    memmove(at + added, at + removed, buf->len - offset - removed);
    buf->len = buf->len - removed + added;
    return at;
}

void buf_set(struct buf *buf, struct view bytes) {
    buf->len = 0;
    buf_add(buf, bytes);
}

void buf_add(struct buf *buf, struct view bytes) {
    if (bytes.len)
        memcpy(buf_extend(buf, bytes.len), bytes.data, bytes.len);
}

void buf_add_text(struct buf *buf, const char *text) {
    buf_add(buf, view_of_text(text));
}

void buf_add_byte(struct buf *buf, uint8_t byte) {
    *buf_extend(buf, 1) = byte;
}

void buf_printf(struct buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    REQUIRE(length >= 0);

    buf_reserve(buf, (size_t)length + 1);
    va_start(args, format);
    vsnprintf((char *)buf->data + buf->len, (size_t)length + 1, format, args);
    va_end(args);
    buf->len += (size_t)length;
}

const char *buf_text(struct buf *buf) {
    buf_reserve(buf, 1);
    buf->data[buf->len] = '\0';
    return (const char *)buf->data;
}
