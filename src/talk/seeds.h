/* The files and folders that a user gives as seeds. */
#pragma once

#include "talk/format.h"

struct seed {
    char *path;
    struct talk talk;
    bool raw; /* not a conversation file: its bytes are the talk's one message */
};

/* Starts zeroed. */
struct seeds {
    VEC(struct seed) list;
    struct strings skipped; /* why files in a folder were left out, for the caller to print */
};

/* Adds a file, or the files in a folder and those below it in the order of their names. An
 * unusable file in a folder is skipped; it is an error when `path` yields no seed at all. */
MUST_USE bool seeds_load(struct seeds *seeds, const char *path, struct error *err);
void seeds_free(struct seeds *seeds);
