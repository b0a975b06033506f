/* Puts a clone back to the state of its snapshot, in place.
 *
 * Copy-on-write does the tracking: a page that the clone wrote is its alone. Such a page joins
 * the hot list, with the snapshot's contents, and is copied back after each case. New ones are
 * looked for only when the kernel has counted a page fault. */
#pragma once

#include "base/base.h"

void rewind_init(void);
/* In a process that becomes a snapshot. */
void rewind_on_snapshot(void);
/* In a fresh clone. */
void rewind_attach(void);
/* Returns false, after require_fork(), if it cannot or should not go on. */
bool rewind_now(void);
