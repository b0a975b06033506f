/* Resource limits are only remembered, so that a tight one cannot hold the runtime back. */
#pragma once

#include "base/base.h"

#include <sys/resource.h>

void limits_init(void);
uint64_t limit_of(int resource);
