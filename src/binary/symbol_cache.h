/* The symbols of many files, each of which is opened once. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "binary/symbols.h"

/* Starts zeroed. */
struct symbol_cache {
    VEC(struct symbols *) files;
    struct map by_path;
};

void symbol_cache_free(struct symbol_cache *cache);

/* Like symbols_open(), but the result belongs to the cache and lasts as long as it does. */
struct symbols *symbol_cache_get(struct symbol_cache *cache, const char *path,
                                 enum symbol_detail detail);
