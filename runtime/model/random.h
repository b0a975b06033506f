/* The target's randomness, which follows from the run's seed. */
#pragma once

#include "base/base.h"

void random_init(void);
/* Once the target is ready: what it draws from here on does not depend on how much its start drew,
 * which differs from build to build. */
void random_restart(void);
void random_fill(void *bytes, size_t len);
/* Gives parent and child different streams from here on. */
void random_forked(bool in_child);
