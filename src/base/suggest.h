/* Finds the name that a mistyped one was meant to be. */
#pragma once

#include "base/buf.h"

/* Start with `typed` alone, offer every candidate, then read `best`. */
struct suggestion {
    struct view typed;
    const char *best; /* NULL while none is close */
    size_t distance;
};

void suggest_offer(struct suggestion *suggestion, const char *candidate);
