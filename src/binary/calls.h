/* Where a file's calls lead, and whether they come back. */
#pragma once

#include "base/map.h"
#include "binary/functions.h"

struct instruction;

struct calls {
    const struct image *image;
    const function_list *functions; /* those whose bounds are known, in order; may be NULL */
    VEC(const char *) imports;
    struct map import_by_pointer;
    struct map returns; /* by function, once it has been worked out */
};

/* Borrows both arguments. */
void calls_init(struct calls *calls, const struct image *image, const function_list *functions);
void calls_free(struct calls *calls);

/* The pointer that a linker's stub at the offset jumps through, or 0 if there is no stub. */
uint32_t calls_stub_pointer(const struct image *image, uint64_t offset);

/* The name of the imported function that a call or jump leads to, or NULL. */
const char *calls_import(const struct calls *calls, const struct instruction *call);

/* Whether it leads to one of the functions of the C and C++ libraries that never return. */
bool calls_import_never_returns(const struct calls *calls, const struct instruction *call);

/* Whether some path through the function reaches a return. In doubt, it does. */
bool calls_function_returns(struct calls *calls, uint32_t entry);

/* The same for what a call leads to, in this file or another. */
bool calls_returns(struct calls *calls, const struct instruction *call);

/* How many calls and far jumps in the file lead to the offset, or through a pointer there. */
size_t calls_count(const struct image *image, uint32_t offset);
