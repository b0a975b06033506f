/* Where a file's functions lie, with or without symbols. Bytes outside them may be data. */
#pragma once

#include "base/vec.h"
#include "binary/image.h"

struct function {
    uint32_t offset;
    uint32_t size;
    bool fragment;        /* the rarely run part of another function */
    uint32_t first_block; /* these two are for struct flow */
    uint32_t block_count;
};

typedef VEC(struct function) function_list;

/* Fills an empty list, in ascending order and without overlaps. Leaves out the linker's stubs, and
 * what a sanitizer or a fuzzer has linked in, as far as names tell. */
void functions_find(const struct image *image, function_list *functions);
