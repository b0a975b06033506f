/* The real signals that the runtime lives by: faults, and a tick of processor time that finds
 * hangs and takes the turn from a thread that spins. */
#pragma once

#include "base/base.h"

/* Installs the handlers, and starts the tick. */
void watchdog_init(void);
/* A fork does not inherit the tick. */
void watchdog_start(void);
void watchdog_stop(void);
void watchdog_begin_case(void);

extern volatile bool watchdog_overdue;
NORETURN void watchdog_bite(void);

/* At the start of a system call: a tick cannot end a case in the middle of one. */
static inline void watchdog_check(void) {
    if (UNLIKELY(watchdog_overdue))
        watchdog_bite();
}
