/* What the target says of its own bugs: a sanitizer's log, and standard output and error. */
#pragma once

#include "base/base.h"

void report_begin_case(void);

/* Takes a piece of a sanitizer's log. One that announces an error is evidence of a crash. */
void report_add(const char *text, size_t len);
/* Whether that has happened, so that the sanitizer deserves time to finish. */
bool report_has_error(void);

void report_add_output(const char *text, size_t len);
/* Copies the end of what this case has printed, up to `room` bytes, and returns its length. */
size_t report_copy_output(char *into, size_t room);
