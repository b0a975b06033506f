/* What went wrong and what to do about it, in words for the user. */
#pragma once

#include "base/util.h"

/* Whose fault it is. The values are the exit statuses. */
enum error_kind {
    ERROR_NONE = 0,
    ERROR_INPUT = 2,   /* wrong usage or a bad input file */
    ERROR_MACHINE = 3, /* the target or the machine could not run the job */
};

enum { ERROR_MAX_BYTES = 8192 };

/* Starts zeroed and owns nothing. Longer text is cut. */
struct error {
    enum error_kind kind;
    char text[ERROR_MAX_BYTES];
};

/* Replaces the text. `%m` gives errno's message. Returns false, for `return error_set(...)`. */
PRINTF(3, 4) bool error_set(struct error *err, enum error_kind kind, const char *format, ...);

/* Puts context and ": " before the text. Returns false. */
PRINTF(2, 3) bool error_prefix(struct error *err, const char *format, ...);

/* Adds a line after the text, such as the remedy. Returns false. */
PRINTF(2, 3) bool error_add(struct error *err, const char *format, ...);
