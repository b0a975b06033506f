/* A monitor watches for something inside the target, on behalf of an oracle. What it sees becomes a
 * notice in the step's result, and the case goes on. A set of monitors has a bit for each. */
#pragma once

#include "../../runtime/shared/monitors.h"

enum monitor {
    /* Not a monitor of its own: the notices of the others get their places, which is slow. */
    MONITOR_PLACES,
    /* Nor is this: those that look at only some cases, or tell of only some, do so of all. */
    MONITOR_UNSAMPLED,

    /* A notice for each enum command_event, which is its first number. */
    MONITOR_COMMANDS,
    /* A notice for each call that watched_is_escape(), with its enum file_act and the real path. */
    MONITOR_PATHS,
    /* A notice for each step that takes COST_LEAST_NS or more. See enum cost_number. */
    MONITOR_COSTS,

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
    /* A notice for each step, which lists where a fault could strike. See notice_fault_site(). */
    MONITOR_FAULT_SITES,
    /* A notice of the blocks that a step has allocated and not freed, if it has allocated
     * KEPT_LARGE_BYTES or its client has stopped reading. See enum kept_number. */
    MONITOR_KEPT_BLOCKS,
    /* A notice for each step, with the bytes that the heap has gained since the start. They may be
     * negative. There is none with an allocator other than glibc's or AddressSanitizer's. */
    MONITOR_HEAP_SIZE,
    MONITORS,
};

enum cost_number {
    COST_TIME,   /* of the processor, in nanoseconds */
    COST_MEMORY, /* the bytes by which its peak rose */
};

enum kept_number {
    KEPT_BYTES,
    KEPT_LARGEST, /* a serial */
    KEPT_SITE,    /* of that block, as LEFTOVER_SITE */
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

enum {
    EVERY_MONITOR = (1U << MONITORS) - 1,
    /* The cases that are made for these would run commands and reach files on the machine. */
    SANDBOX_MONITORS = 1U << MONITOR_COMMANDS | 1U << MONITOR_PATHS,
    /* These need no runtime, and so can watch a target as its users run it. */
    LIVE_MONITORS = SANDBOX_MONITORS | 1U << MONITOR_COSTS | 1U << MONITOR_PLACES,
};
