/* Zeroed memory that stays shared with the processes that are forked later. */
#pragma once

#include "base/error.h"

MUST_USE void *shared_memory_new(size_t bytes, struct error *err);

/* Takes NULL too. */
void shared_memory_free(void *memory, size_t bytes);
