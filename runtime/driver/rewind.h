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

/* For those who need to know in mid-case how the clone differs from its snapshot. Brings the hot
 * list up to date. If that is true, the clone differs only in hot pages and in fresh mappings. */
bool rewind_lists_all_changes(void);
void rewind_each_hot_page(struct range range, void (*visit)(uintptr_t page));
/* What the snapshot has in a private page, or NULL if that is blank. Valid until the next call. */
const void *rewind_original(uintptr_t page);
