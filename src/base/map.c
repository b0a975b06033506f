#include "base/map.h"

#include <stdlib.h>
#include <string.h>

/* The key's slot, or the free one where it belongs. */
static struct map_slot *slot_for(const struct map *map, uint64_t key) {
    size_t at = (size_t)(key * 0x9e3779b97f4a7c15 >> 32) & (map->cap - 1);
    while (map->slots[at].used && map->slots[at].key != key)
        at = (at + 1) & (map->cap - 1);
    return &map->slots[at];
}

static void grow(struct map *map) {
    struct map bigger = {.len = map->len, .cap = MAX(map->cap * 2, (size_t)16)};
    bigger.slots = xcalloc(bigger.cap, sizeof *bigger.slots);
    for (size_t i = 0; i < map->cap; i++) {
        if (map->slots[i].used)
            *slot_for(&bigger, map->slots[i].key) = map->slots[i];
    }
    free(map->slots);
    *map = bigger;
}

void map_free(struct map *map) {
    free(map->slots);
    *map = (struct map){0};
}

void map_clear(struct map *map) {
    if (map->len)
        memset(map->slots, 0, map->cap * sizeof *map->slots);
    map->len = 0;
}

uint32_t *map_find(const struct map *map, uint64_t key) {
    if (map->len == 0)
        return NULL;
    struct map_slot *slot = slot_for(map, key);
    return slot->used ? &slot->value : NULL;
}

bool map_add(struct map *map, uint64_t key, uint32_t value) {
    if (map->len * 4 >= map->cap * 3)
        grow(map);
    struct map_slot *slot = slot_for(map, key);
    if (slot->used)
        return false;
    *slot = (struct map_slot){key, value, true};
    map->len++;
    return true;
}
