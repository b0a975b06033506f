/* Puts a worker back to the state of its holder, in place.
 *
 * Copy-on-write does the tracking: a page that the worker wrote is its alone. Such a page joins
 * the hot list, with the holder's contents, and is copied back after each case. New ones are
 * looked for only when the kernel has counted a page fault. */
#pragma once

#include "base/base.h"

void rewind_init(void);
/* In a process that becomes a holder. */
void rewind_freeze(void);
/* In a fresh worker. */
void rewind_attach(void);
/* Returns false, having spent the worker, if it cannot or should not go on. */
bool rewind_now(void);
