/* What select, poll and epoll have in common. */
#pragma once

#include "base/base.h"

/* Calls `scan` until it gives something other than 0, the deadline passes, or a signal comes. */
long wait_until_ready(long (*scan)(void *request), void *request, uint64_t deadline);
