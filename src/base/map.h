/* A hash table from 64-bit keys, usually hashes themselves, to 32-bit values. Starts zeroed. */
#pragma once

#include "base/util.h"

struct map {
    struct map_slot {
        uint64_t key;
        uint32_t value;
        bool used;
    } * slots;
    size_t len;
    size_t cap; /* 0 or a power of two */
};

void map_free(struct map *map);
void map_clear(struct map *map);

/* The key's value, or NULL. The pointer lasts until the next addition. */
uint32_t *map_find(const struct map *map, uint64_t key);

/* Returns false, and changes nothing, if the key is there already. */
bool map_add(struct map *map, uint64_t key, uint32_t value);
