/* Reads what AddressSanitizer, UndefinedBehaviorSanitizer and their kin write. */
#pragma once

#include "base/buf.h"

enum { KIND_MAX = 40 };

/* Gives the kind of error, such as heap-use-after-free, in letters, digits and dashes. False if the
 * text holds no report. */
bool sanitizer_kind(struct view report, char kind[KIND_MAX + 1]);

/* The enum sanitizer that wrote the report, or 0 if none did. */
unsigned sanitizer_of_report(struct view report);

/* The enum sanitizer without which a bug of this kind cannot show. It is 0 for a kind that needs
 * none, such as a signal, even though a sanitizer may report that too. */
unsigned sanitizer_of_kind(const char *kind);

struct sanitizer_frame {
    uint64_t number;
    uint64_t address;   /* 0 if the line has none */
    struct view module; /* a path or a bare file name; empty if the line names none */
    uint64_t offset;
};

/* Parses a line like `#1 0x55d0c0de  (/usr/sbin/server+0xc0de)`, or ThreadSanitizer's
 * `#1 <null> <null> (server+0xc0de)`. */
MUST_USE bool sanitizer_frame(struct view line, struct sanitizer_frame *frame);
