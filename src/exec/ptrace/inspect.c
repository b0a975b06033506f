#include "exec/ptrace/inspect.h"

#include "base/clock.h"
#include "binary/unwind.h"
#include "exec/process/proc.h"
#include "exec/ptrace/faults.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

/* The runtime takes as many steps, so that both find the same loop. */
enum { HANG_STEPS = 2000 };
enum { LONGEST_INSPECTION_MS = 5000, CHECK_EVERY_NS = 20000000 };

/* Gives the wait status of the thread's next stop. It gives 0 instead if the thread ends, sleeps in
 * a system call or takes too long. */
static int await_stop(struct tracer *tracer, pid_t thread, uint64_t until_ms) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    int status = 0;
    while (waitpid(thread, &status, WNOHANG | __WALL) == 0 && clock_now_ms() < until_ms)
        if (sigtimedwait(&stops, NULL, &(struct timespec){.tv_nsec = CHECK_EVERY_NS}) < 0 &&
            !proc_is_awake(&tracer->tasks.text, thread))
            break;
    return WIFSTOPPED(status) ? status : 0;
}

static int interrupt(struct tracer *tracer, pid_t thread, uint64_t until_ms) {
    return ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) == 0 ? await_stop(tracer, thread, until_ms)
                                                             : 0;
}

void inspect_blame(struct tracer *tracer, enum outcome outcome, pid_t thread) {
    interrupt(tracer, thread, clock_now_ms() + LONGEST_INSPECTION_MS);
    tracer_blame(tracer, outcome, thread);
}

/* The loop is in the outermost frame that runs. Which of that frame's instructions are kept does
 * not depend on the one at which the thread was stopped. */
static void sample(struct crash_evidence *evidence, pid_t thread) {
    struct thread_position *position = &evidence->position;
    struct user_regs_struct registers;
    if (!tracee_registers(thread, &registers) || registers.rsp < position->registers[UNWIND_SP])
        return;
    if (registers.rsp > position->registers[UNWIND_SP])
        evidence_take_stack(evidence, thread, &registers);
    uint64_t *slot = &position->loop[registers.rip % CRASH_LOOP];
    *slot = MAX(*slot, (uint64_t)registers.rip);
}

/* Returns whether the thread can take another step. Other signals are dropped. */
static bool clear_stop(struct tracer *tracer, pid_t thread, pid_t process, int status) {
    int event = status >> 16, signal = WSTOPSIG(status);
    siginfo_t info = {0};
    if (event || !signal_is_fault(signal))
        return status && event != PTRACE_EVENT_EXIT;
    ptrace(PTRACE_GETSIGINFO, thread, NULL, &info);
    return signal == SIGTRAP && (fault_is_single_step(&info) ||
                                 ptrace_coverage_take_trap(&tracer->coverage, thread, process));
}

void inspect_hang(struct tracer *tracer, pid_t thread, pid_t process) {
    uint64_t until_ms = clock_now_ms() + LONGEST_INSPECTION_MS;
    bool can_step = clear_stop(tracer, thread, process, interrupt(tracer, thread, until_ms));
    tracer_blame(tracer, OUTCOME_HUNG, thread);
    for (unsigned steps = 0; can_step && steps < HANG_STEPS; steps++) {
        sample(&tracer->verdict.evidence, thread);
        can_step = ptrace(PTRACE_SINGLESTEP, thread, NULL, NULL) == 0 &&
                   clear_stop(tracer, thread, process, await_stop(tracer, thread, until_ms));
    }
}
