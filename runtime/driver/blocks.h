/* The blocks that the heap's log tells of, and the search for those that nothing points to.
 *
 * The search is conservative, as in LeakSanitizer: any word of the target's memory that could be a
 * pointer into a block keeps it. What was allocated before the log began counts as such memory. */
#pragma once

#include "base/base.h"

enum block_state {
    BLOCK_FREED,
    BLOCK_UNREACHED,
    BLOCK_REACHED,
    BLOCK_LOST,            /* nothing points to it, unless in a circle */
    BLOCK_LOST_INDIRECTLY, /* only lost blocks do */
};

struct heap_block {
    struct range range;
    uint64_t bytes; /* of a lost block, with those of the blocks that only it leads to */
    uint32_t serial;
    uint32_t site;
    enum block_state state;
};

struct heap_blocks {
    struct heap_block *items; /* valid until the next blocks_since() */
    size_t len;
};

/* The latest block at each address, by the events after the first `skipped`. Each is freed or
 * unreached. One that was allocated earlier and freed since has an empty range. */
struct heap_blocks blocks_since(uint32_t skipped);

/* Marks the lost ones among blocks_since(0), and reorders them. None is lost if the memory cannot
 * be searched. A thorough search also heeds the pointers in packed data, which is slow, and in the
 * red zones of stacks, where most are stale. Returns how many pages were read. */
size_t blocks_find_lost(struct heap_blocks blocks, bool thorough);
