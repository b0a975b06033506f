/* Walks a copy of a dead thread's stack, by the call frame information of its modules. Where there
 * is none, the instructions tell how large a frame is. */
#pragma once

#include "binary/layout.h"
#include "binary/symbol_cache.h"

enum { UNWIND_REGISTERS = 17, UNWIND_SP = 7, UNWIND_PC = 16 }; /* by DWARF number */

struct unwound {
    uint64_t address; /* within the instruction that ran or called */
    bool called;      /* address + 1 is a return address, read from the stack */
    bool inferred;    /* the walk has passed through code without call frame information */
};

struct unwinder;

/* Keeps the modules open for as long as the layout stays the same. Borrows the cache. */
MUST_USE struct unwinder *unwinder_new(struct symbol_cache *files);
void unwinder_free(struct unwinder *unwinder);

/* `stack` is the memory from the stack pointer up. Gives the frames, innermost first, and returns
 * their number. On a smashed stack the last ones may be nonsense. */
size_t unwind(struct unwinder *unwinder, const struct layout *layout,
              const uint64_t registers[UNWIND_REGISTERS], struct view stack, struct unwound *frames,
              size_t max_frames);
