/* Reads what AddressSanitizer, UndefinedBehaviorSanitizer and their kin write. */
#pragma once

#include "base/buf.h"

enum { KIND_MAX = 40 };

/* Gives the kind of error, such as heap-use-after-free, in letters, digits and dashes. False if the
 * text holds no report. */
bool sanitizer_kind(struct view report, char kind[KIND_MAX + 1]);

struct sanitizer_frame {
    uint64_t number;
    uint64_t address;
    struct view module; /* empty if the line names none */
    uint64_t offset;
};

/* Parses a line like `#1 0x55d0c0de  (/usr/sbin/server+0xc0de)`. */
MUST_USE bool sanitizer_frame(struct view line, struct sanitizer_frame *frame);
