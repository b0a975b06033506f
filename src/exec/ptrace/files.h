/* Tells whether anything in the sandbox's files has changed. */
#pragma once

#include "base/vec.h"

/* Starts zeroed but for `root`. */
struct changes {
    int root;      /* from files_open_changes() */
    VEC(int) held; /* what the last walk met, which is quicker to look at than to find again */
    bool holds_all;
    uint64_t glance; /* at those, as of that walk */
    uint64_t fingerprint;
};

/* A descriptor of the layer that takes all changes, or -1. Needs the sandbox's privileges. */
int files_open_changes(void);

/* Differs after any change to that layer. */
uint64_t files_fingerprint(struct changes *changes);
