/* Many small allocations that are freed together, within a budget. Starts zeroed. */
#pragma once

#include "base/util.h"

struct arena {
    struct arena_chunk *chunk; /* the newest */
    size_t used;               /* of that chunk */
    size_t total;              /* handed out since the last reset */
};

/* Zeroed, and aligned for any type. The caller bounds the size, and watches `total`. */
MUST_USE __attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);

/* A copy of `size` bytes, or NULL for none. */
MUST_USE void *arena_copy(struct arena *arena, const void *data, size_t size);

/* Takes everything back, and keeps one chunk for what comes next. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))
#define ARENA_COPY(arena, items, count) arena_copy(arena, items, sizeof *(items) * (count))
