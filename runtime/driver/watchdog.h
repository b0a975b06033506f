/* A tick of real processor time, which finds hangs and runaway memory, and takes the turn from a
 * thread that spins. */
#pragma once

#include "x86_64/arch.h"

enum { WATCHDOG_TICK_MS = 10 };

/* Installs the handlers and the stack that real signals run on, and starts the tick. */
void watchdog_init(void);
/* A fork does not inherit the tick. */
void watchdog_start(void);
void watchdog_stop(void);
void watchdog_begin_case(void);

/* At the start of a system call, since a tick cannot end a case in the middle of one. */
void watchdog_end_if_overdue(const struct registers *registers);
/* For the SIGTRAP of a single step. Returns whether it was ours, and so has been dealt with. */
bool watchdog_stepped(void *ucontext);
