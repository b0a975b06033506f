/* Growable arrays of any type: `VEC(int) numbers = {0};`. Growing one moves its items. */
#pragma once

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t len;                                                                                \
        size_t cap;                                                                                \
    }

/* The macros evaluate `vec` more than once. */
#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(&*(vec)->items) item = (vec)->items; item && item < (vec)->items + (vec)->len; \
         item++)

#define VEC_RESERVE(vec, extra)                                                                    \
    ((vec)->items =                                                                                \
         vec_reserve((vec)->items, &(vec)->cap, (vec)->len + (extra), sizeof(*(vec)->items)))

/* Inserts a zeroed item and gives a pointer to it. */
#define VEC_INSERT(vec, index)                                                                     \
    (VEC_RESERVE(vec, 1), (__typeof__((vec)->items))vec_insert((vec)->items, &(vec)->len, (index), \
                                                               sizeof(*(vec)->items)))

#define VEC_ADD(vec) VEC_INSERT(vec, (vec)->len)

#define VEC_PUSH(vec, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                           \
        VEC_RESERVE(vec, 1);                                                                       \
        (vec)->items[(vec)->len++] = pushed_;                                                      \
    } while (0)

#define VEC_REMOVE(vec, index) vec_remove((vec)->items, &(vec)->len, (index), sizeof(*(vec)->items))

#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->len = (vec)->cap = 0)

static inline void *vec_reserve(void *items, size_t *cap, size_t wanted, size_t size) {
    if (items && wanted <= *cap)
        return items;
    *cap = MAX(wanted, *cap * 2);
    return xrealloc(items, *cap, size);
}

static inline void *vec_insert(void *items, size_t *len, size_t index, size_t size) {
    REQUIRE(index <= *len);
    char *at = (char *)items + index * size;
    memmove(at + size, at, ((*len)++ - index) * size);
    return memset(at, 0, size);
}

static inline void vec_remove(void *items, size_t *len, size_t index, size_t size) {
    REQUIRE(index < *len);
    char *at = (char *)items + index * size;
    memmove(at, at + size, (--*len - index) * size);
}
