/* The target's mappings and its break. */
#pragma once

#include "base/base.h"

void memory_init(void);
/* While the process is driven, mappings get rising addresses that are never used again. So each
 * has the same place whenever snapshots were taken, and all that came after a moment lie beyond
 * this. */
uintptr_t memory_frontier(void);
/* From the start of the heap to the break. */
struct range memory_break(void);
/* The part of the break's region that has never been in use. */
struct range memory_unused_break(void);
