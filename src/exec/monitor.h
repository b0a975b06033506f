/* A monitor watches for something inside the target, on behalf of an oracle. What it sees becomes a
 * notice in the step's result, and the case goes on. A set of monitors has a bit for each. */
#pragma once

#include <stdint.h>

enum monitor {
    /* Not a monitor of its own: the notices of the others get their places, which is slow. */
    MONITOR_PLACES,
    /* Nor is this: those that look at only some cases, or tell of only some, do so of all. */
    MONITOR_UNSAMPLED,

    /* As a case ends, a notice for each site with blocks that nothing points to, or with
     * descriptors that were not there at the start and lead to no client. See enum leftover_number.
     */
    MONITOR_LOST_BLOCKS,
    MONITOR_DESCRIPTORS,
    /* A notice when the block, or the descriptor, with the aim's serial is made. That of a block
     * has its size. */
    MONITOR_ALLOCATION,
    MONITOR_OPENING,
    /* No notices. Fills fresh blocks, and the stack below each read from a client. The stack counts
     * as serial 0. What has a serial below the aim's gets the aim's fill, the rest FIRST_FILL. */
    MONITOR_FILL,
    /* A notice for each write to a client, with the connection and the length. */
    MONITOR_WRITES,
    MONITORS,
};

enum leftover_number {
    LEFTOVER_SITE, /* a hash, the same in each play of one start of the target */
    LEFTOVER_COUNT,
    LEFTOVER_NEWEST, /* a serial */
    LEFTOVER_BYTES,  /* of the blocks, with those that only they lead to */
};

enum { FIRST_FILL = 0xa5 };

/* Blocks and descriptors have serials, which are the same whenever the same steps are played. */
struct monitor_aim {
    uint32_t serial;
    uint8_t fill;
};

enum { EVERY_MONITOR = (1U << MONITORS) - 1 };
