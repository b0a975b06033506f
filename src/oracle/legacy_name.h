/* The names that Backtalk gave bugs while a group was the top three functions, with Rust's left
 * mangled. Users' folders and `expect` lines still carry them, so nothing here may ever change. */
#pragma once

#include "oracle/bug.h"

bool legacy_name_matches(const struct bug *bug, const char *name);

/* Appends the name that the frame's function had then. */
void legacy_function_name(const struct stack_frame *frame, struct buf *out);
