/* What DWARF says of one copy of a function, inlined or not. */
#pragma once

#include "base/vec.h"

#include <elfutils/libdw.h>

struct code_range {
    uint32_t start, end; /* offsets */
};

/* Starts zeroed. */
struct declaration {
    VEC(struct code_range) ranges;
    unsigned parameters;
    bool takes_pointer;
    bool takes_text; /* a pointer to char */
    bool takes_number_first;
    bool is_variadic;
    bool has_local_buffer; /* an array or a structure */
    bool never_returns;    /* and is declared so */
};

/* Adding `to_offset` to an address of the DWARF gives an offset. */
void declaration_read(struct declaration *declaration, Dwarf_Die *function, uint64_t to_offset);

/* Whether the function has another copy, which was inlined or cloned for another call. One that a
 * header defines is taken to have. */
bool declaration_has_other_copies(Dwarf_Die *function);

/* NULL if it is not known. */
const char *declaration_file(Dwarf_Die *function);
