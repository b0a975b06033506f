/* Tells a fault that is a bug from one that the program provokes on purpose.
 *
 * A fault that has no handler is a crash. One that has is delivered, and the handler is followed:
 *
 * - SIGILL, SIGTRAP, a privileged instruction and a signal that the program sends itself are how
 *   programs probe their machine. They are no bug if the program carries on.
 * - SIGSEGV and SIGBUS are no bug if the handler returns and the instruction then succeeds, as when
 *   memory is mapped on demand.
 * - Anything else is a crash at the place of the fault. So are these, if the handler exits, aborts,
 *   raises the signal again or never ends. */
#pragma once

#include "exec/ptrace/tracee.h"

#include <signal.h>

/* A fault whose handler is being followed. */
struct followed_fault {
    struct crash_evidence evidence;
    bool must_succeed; /* its instruction, when the handler returns */
    enum fault_phase {
        FAULT_IN_HANDLER, /* or beyond a longjmp() from it; the thread stops at each system call */
        FAULT_RETURNING,  /* it is in sigreturn() */
        FAULT_RETRYING,   /* it takes a single step */
    } phase;
    unsigned retries;
    struct user_regs_struct at_last_syscall;
};

enum fault_verdict { FAULT_UNDECIDED, FAULT_HARMLESS, FAULT_CRASH };

/* Whether this is one of the signals that a faulting instruction raises. */
bool signal_is_fault(int signal);
/* 0 for a signal that was sent. */
uint64_t fault_address_of(const siginfo_t *info);
bool fault_is_single_step(const siginfo_t *info);

/* The following are for a thread that has stopped. */

/* Begins to follow a signal that has a handler. NULL if it is a crash whatever the handler does. */
MUST_USE struct followed_fault *fault_catch(pid_t thread, const siginfo_t *info);
void fault_free(struct followed_fault *fault);

void fault_at_syscall(struct followed_fault *fault, pid_t thread);

/* For another fault signal or SIGABRT. FAULT_HARMLESS means that the new one is unrelated. */
enum fault_verdict fault_at_signal(struct followed_fault *fault, pid_t thread,
                                   const siginfo_t *info);

/* For when the thread exits or the step ends: whether the program has left the fault behind. The
 * thread may be asleep instead of stopped. */
bool fault_was_survived(const struct followed_fault *fault, pid_t thread);

/* Whether the thread runs code that is in no file, as a virtual machine generates it. */
bool fault_is_in_generated_code(pid_t thread);
