/* Where a function keeps its return address, worked out from its instructions. That takes the place
 * of call frame information in code that has none. */
#pragma once

#include "binary/calls.h"
#include "binary/flow.h"

/* Each is a distance below the caller's stack pointer, and 0 where it is unknown or does not apply.
 * The return address is at a distance of 8. */
struct frame_rule {
    uint32_t stack_pointer;
    uint32_t frame_pointer;       /* if rbp is used as one */
    uint32_t saved_frame_pointer; /* where the caller's rbp is, if it has been pushed */
};

/* Gives the rule at the start of each block of the flow, for the caller to free. */
MUST_USE struct frame_rule *frame_rules_find(const struct flow *flow, struct calls *calls);

/* The rule just before the instruction that holds the offset. */
struct frame_rule frame_rule_at(const struct frame_rule *rules, const struct flow *flow,
                                const struct image *image, uint64_t offset);
