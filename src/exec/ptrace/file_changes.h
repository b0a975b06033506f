/* Tells whether anything in the sandbox's files has changed. */
#pragma once

#include "base/vec.h"

/* Starts zeroed but for `root`. */
struct file_changes {
    int root;      /* from file_changes_open() */
    VEC(int) held; /* descriptors of what the last walk met: fstat() is quicker than a walk */
    bool holds_all;
    uint64_t held_hash; /* of their attributes, as of that walk */
    uint64_t fingerprint;
};

/* A descriptor of the layer that takes all changes, or -1. Needs the sandbox's privileges. */
int file_changes_open(void);

/* Differs after any change to that layer. */
uint64_t file_changes_fingerprint(struct file_changes *changes);
