#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 64 << 10, ALIGNMENT = 16 };

struct arena_chunk {
    struct arena_chunk *older;
    size_t size;
    _Alignas(ALIGNMENT) uint8_t bytes[];
};

static void *take(struct arena *arena, size_t size) {
    REQUIRE(size < SIZE_MAX / 2);
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (!arena->chunk || size > arena->chunk->size - arena->used) {
        size_t room = MAX(size, (size_t)CHUNK_BYTES);
        struct arena_chunk *chunk = xrealloc(NULL, 1, sizeof *chunk + room);
        chunk->older = arena->chunk;
        chunk->size = room;
        arena->chunk = chunk;
        arena->used = 0;
    }
    void *block = arena->chunk->bytes + arena->used;
    arena->used += size;
    arena->total += size;
    return block;
}

void *arena_alloc(struct arena *arena, size_t size) {
    return memset(take(arena, size), 0, size);
}

void *arena_copy(struct arena *arena, const void *data, size_t size) {
    return size ? memcpy(take(arena, size), data, size) : NULL;
}

void arena_reset(struct arena *arena) {
    while (arena->chunk && arena->chunk->older) {
        struct arena_chunk *newest = arena->chunk;
        arena->chunk = newest->older;
        free(newest);
    }
    arena->used = arena->total = 0;
}

void arena_free(struct arena *arena) {
    arena_reset(arena);
    free(arena->chunk);
    arena->chunk = NULL;
}
