#include "binary/symbol_cache.h"

#include "base/buf.h"

void symbol_cache_free(struct symbol_cache *cache) {
    VEC_EACH (symbols, &cache->files)
        symbols_free(*symbols);
    VEC_FREE(&cache->files);
    map_free(&cache->by_path);
}

struct symbols *symbol_cache_get(struct symbol_cache *cache, const char *path,
                                 enum symbol_detail detail) {
    uint64_t key = view_hash(view_of_text(path), detail);
    if (map_add(&cache->by_path, key, (uint32_t)cache->files.len))
        VEC_PUSH(&cache->files, symbols_open(path, detail));
    return cache->files.items[*map_find(&cache->by_path, key)];
}
