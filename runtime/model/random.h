/* The target's randomness, which follows from the run's seed. */
#pragma once

#include "base/base.h"

void random_init(void);
void random_fill(void *bytes, size_t len);
/* Gives parent and child different streams from here on. */
void random_forked(bool in_child);
