/* src/binary reads the target's programs and libraries, for coverage and for crashes.
 *
 * image.h opens an ELF file. functions.h finds its functions, by unwind tables and symbols or else
 * through discover.h. This header splits them into basic blocks, and breakpoints.h says which of
 * those get a breakpoint. For a crash, layout.h says which file an address is in, unwind.h walks
 * the stack, symbols.h names each frame, and routine.h says what its function does.
 *
 * A call does not end a block, unless it is to one of libc's functions that never return. */
#pragma once

#include "binary/functions.h"

struct block {
    uint32_t offset; /* always where an instruction starts */
    uint32_t end;
    uint32_t branch;     /* the offset of the conditional jump that ends it, if unprefixed, or 0 */
    uint32_t comparison; /* that of a `cmp` right before the jump, or 0 */
};

enum edge_kind {
    EDGE_ALWAYS, /* a jump, or running on into the next block */
    EDGE_TAKEN,  /* these two leave by the block's branch */
    EDGE_NOT_TAKEN,
    EDGE_CASE, /* through a table, as for a switch */
};

struct edge {
    uint32_t from; /* indices of blocks */
    uint32_t to;
    enum edge_kind kind;
};

/* Starts zeroed. All three are in ascending order, the edges by where they come from. */
struct flow {
    function_list functions;
    VEC(struct block) blocks;
    VEC(struct edge) edges;
};

/* A function that does not decode from its first byte to its last is left out. */
void flow_read(struct flow *flow, const struct image *image);
MUST_USE bool flow_load(struct flow *flow, const char *path, struct error *err);
void flow_free(struct flow *flow);

/* The block that holds the offset, or NULL. */
const struct block *flow_find(const struct flow *flow, uint64_t offset);
