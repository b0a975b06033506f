/* Decides whether a fault, or a signal that stands for one, is a bug.
 *
 * Without a handler it always is. With one, the evidence is taken first and the handler then runs,
 * as it would on the kernel. The evidence is dropped again in two cases:
 *
 * - The program provoked the signal on purpose, with SIGILL, SIGTRAP, a privileged instruction or
 *   by sending it, and the handler returns or jumps out so that the program carries on.
 * - After a SIGSEGV or SIGBUS, the handler returns and the instruction then succeeds, as when a
 *   guard page is made accessible.
 *
 * In every other case the crash is reported at the place of the first signal. */
#pragma once

#include "x86_64/arch.h"

/* Installs the real handlers. */
void faults_init(void);
void faults_begin_case(void);

/* Around the handler of a signal that was sent. */
void faults_sent_signal_caught(int signal, const struct registers *registers);
void faults_handler_returned(int signal);

/* These follow a handler that has not returned: at each system call, at each tick, and when all
 * tasks are blocked. The first returns whether it wants to see the next call too. */
bool faults_follow_syscall(const struct registers *registers);
void faults_follow_tick(const struct registers *registers);
void faults_follow_idle(void);
