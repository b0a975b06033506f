/* The checksums that have a name in the language, for use outside a script. */
#pragma once

#include "base/buf.h"

struct checksum {
    const char *name;
    size_t width; /* in bytes */
    uint64_t (*of)(const struct checksum *checksum, struct view data);
    int variant;
};

/* The widest come first. Ends in a row without a name. */
extern const struct checksum checksums[];
