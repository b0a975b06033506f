/* Stops a thread that hangs or is deadlocked, to take its stack for the verdict. The target is of
 * no use afterwards. */
#pragma once

#include "exec/ptrace/tracer.h"

/* Stops the thread, and gives the verdict with its stack. */
void inspect_blame(struct tracer *tracer, enum outcome outcome, pid_t thread);

/* The same for a hang, but it first follows the thread for some instructions to find its loop. */
void inspect_hang(struct tracer *tracer, pid_t thread, pid_t process);
