#include "driver/watchdog.h"

#include "base/role.h"
#include "driver/ending.h"
#include "driver/probes.h"
#include "model/clock.h"
#include "model/memory.h"
#include "model/signal.h"
#include "model/syscall.h"

enum { TICK_MS = 10, TICKS_PER_TURN = 2, TICKS_TO_REPORT = 500, PREEMPT_SIGNAL = 63 };
enum { TRAPS_PER_TICK = 500 }; /* a breakpoint takes a fraction of this */
enum { STEPS_TO_FOLLOW = 2000, TICKS_TO_FOLLOW = 10 };

extern const char __ehdr_start[], __etext[];

KEPT volatile bool watchdog_overdue;
static KEPT volatile uint64_t case_ticks;
static KEPT uint64_t turn_ticks, last_progress, traps_before_case;
static KEPT const struct task *followed_task;
static KEPT unsigned followed_steps;
static KEPT_ARRAY char handler_stack[1 << 20]; /* a sanitizer reports on it */

static bool in_runtime(const struct registers *registers) {
    return range_has((struct range){(uintptr_t)__ehdr_start, (uintptr_t)__etext},
                     registers_pc(registers));
}

/* A hang is followed for some instructions, since the tick mostly strikes below the loop. */
static void on_single_step(void *ucontext) {
    const struct registers *registers = registers_of(ucontext);
    bool in_target = task_running() && !in_runtime(registers);
    if (in_target && current == followed_task)
        ending_note_hang(registers);
    if (++followed_steps < STEPS_TO_FOLLOW && task_running())
        return;
    registers_set_stepping(ucontext, false);
    if (in_target)
        end_by(CHANNEL_HUNG);
}

static void on_fault(int signal, siginfo_t *info, void *ucontext) {
    const struct registers *registers = registers_of(ucontext);
    if (signal == SIGTRAP && info->si_code == TRAP_TRACE && followed_task) {
        on_single_step(ucontext);
        return;
    }
    if (signal == SIGTRAP && info->si_code == SI_KERNEL && probes_trapped(ucontext))
        return;
    if (in_runtime(registers))
        syscall_recover();
    if (!task_running())
        signal_die_really(signal);
    if (!ending_takes_evidence()) {
        if (!signal_present_handler(signal))
            signal_die_really(signal);
        signal_present_handler(signal)(signal, info, ucontext);
        return;
    }
    bool first = !ending_has_crashed();
    ending_note_crash(signal, (uintptr_t)info->si_addr, registers);
    if (first && channel->target.sanitized && signal_first_handler(signal))
        signal_first_handler(signal)(signal, info, ucontext);
    if (driven())
        end_by(CHANNEL_CRASHED);
    ending_bequeath();
    signal_die_really(signal);
}

void watchdog_bite(void) {
    end_where_it_stands(CHANNEL_HUNG, current->call);
}

/* Runs on the task's own stack, where the kernel has saved all its registers. */
static void on_preempt(int signal, siginfo_t *info, void *ucontext) {
    (void)signal, (void)info;
    if (in_runtime(registers_of(ucontext)))
        return;
    clock_advance(min(clock_next_deadline(), clock_now() + SECOND));
    task_yield();
}

static void on_tick(int signal, siginfo_t *info, void *ucontext) {
    (void)signal, (void)info;
    const struct registers *registers = registers_of(ucontext);
    if (role == ROLE_STARTING)
        channel->target.heartbeat++;
    if (driven() && task_running()) {
        uint64_t allowed = channel->setup.timeout_ms / TICK_MS + 1;
        allowed += (probes_trap_count() - traps_before_case) / TRAPS_PER_TICK;
        allowed += followed_task ? TICKS_TO_FOLLOW : ending_has_crashed() ? TICKS_TO_REPORT : 0;
        watchdog_overdue = ++case_ticks > allowed;
    }
    if (in_runtime(registers))
        return;
    if (driven() && case_ticks > 1 && task_running() && !ending_has_crashed() &&
        memory_has_run_away())
        end_where_it_stands(CHANNEL_OUT_OF_MEMORY, registers);
    if (watchdog_overdue && ending_has_crashed())
        end_by(CHANNEL_HUNG);
    if (watchdog_overdue) {
        ending_note_hang(registers);
        followed_task = current;
        followed_steps = 0;
        watchdog_overdue = false;
        registers_set_stepping(ucontext, true);
    }
    /* A thread that meets breakpoints is slow, but does not spin. */
    uint64_t progress = tasks_switches() + probes_trap_count();
    turn_ticks = last_progress == progress ? turn_ticks + 1 : 0;
    last_progress = progress;
    if (tasks->next && turn_ticks >= TICKS_PER_TURN && !ending_has_crashed())
        real(tkill, real(gettid), PREEMPT_SIGNAL); /* held back until we return */
}

void watchdog_init(void) {
    real(sigaltstack, &((stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}));
    for (int signal = 1; signal <= SIGSEGV; signal++)
        if (SIGNAL_BIT(signal) & CRASH_SIGNALS)
            arch_handle_signal(signal, on_fault, SA_ONSTACK | SA_NODEFER, 0);
    arch_handle_signal(PREEMPT_SIGNAL, on_preempt, SA_NODEFER | SA_RESTART, 0);
    arch_handle_signal(SIGPROF, on_tick, SA_ONSTACK | SA_RESTART, SIGNAL_BIT(PREEMPT_SIGNAL));
    watchdog_start();
}

static void set_tick(long ms) {
    struct timeval period = {0, ms * 1000};
    real(setitimer, ITIMER_PROF, &((struct itimerval){period, period}));
}

void watchdog_start(void) {
    watchdog_begin_case();
    set_tick(TICK_MS);
}

void watchdog_stop(void) {
    set_tick(0);
}

void watchdog_begin_case(void) {
    case_ticks = 0;
    traps_before_case = probes_trap_count();
    followed_task = NULL;
    watchdog_overdue = false;
}
