/* Where a file's functions lie, by its unwind tables, its symbols or its control flow. Bytes
 * outside them may be data. */
#pragma once

#include "base/vec.h"
#include "binary/image.h"

struct function {
    uint32_t offset;
    uint32_t size;
    bool fragment;        /* a part of another function, such as its rarely run code */
    uint32_t first_block; /* these two are for struct flow */
    uint32_t block_count;
};

typedef VEC(struct function) function_list;

/* Fills an empty list, in ascending order and without overlaps. Leaves out the linker's stubs, and
 * what a sanitizer or a fuzzer has linked in, as far as names tell. */
void functions_find(const struct image *image, function_list *functions);

/* The one that holds the offset, in a list in ascending order, or NULL. */
const struct function *function_at(const function_list *functions, uint64_t offset);
