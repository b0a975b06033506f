/* The basic blocks of a file's machine code, and the edges between them. A call does not end a
 * block, unless it is to one of libc's functions that never return. */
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
