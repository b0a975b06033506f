/* Where a file that was built without coverage gets its breakpoints. Every executor asks here, so
 * that they all measure the same blocks. */
#pragma once

#include "binary/flow.h"

enum { BREAKPOINT_OPCODE = 0xcc };

struct breakpoint_site {
    uint32_t offset;
    uint32_t block;   /* its index in flow.blocks */
    uint8_t original; /* the byte that the breakpoint replaces */
};

/* Starts zeroed. */
struct breakpoint_plan {
    struct flow flow;
    VEC(struct breakpoint_site) sites; /* in ascending order */
};

/* Fails with the reason why the file can have none, worded to follow "FILE gives no coverage: ". A
 * file with next to no code has no sites, and that is no failure. Free the plan in either case. */
MUST_USE bool breakpoint_plan_make(struct breakpoint_plan *plan, const struct image *image,
                                   struct error *err);
void breakpoint_plan_free(struct breakpoint_plan *plan);
