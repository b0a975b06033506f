#include "model/task.h"

#include "base/heap.h"
#include "base/meter.h"
#include "model/clock.h"
#include "model/process.h"
#include "model/signal.h"
#include "model/syscall.h"
#include "model/upcalls.h"

enum { DRIVER_STACK_BYTES = 256 << 10, CALLS_PER_TURN = 1024, YIELD_NS = 50 * 1000 };

/* Above any real process id, so that the two never meet. */
enum { FIRST_THREAD_ID = 1 << 22 };

struct task *current;
struct task *tasks;
static bool halted;
static uint32_t times_served;
static int threads_made;
static void (*driver_entry)(void);

static KEPT struct cpu_context driver_context;
static KEPT bool running;
static KEPT uint64_t switches;
static KEPT_ARRAY char driver_stack[DRIVER_STACK_BYTES];

static void start_driver(void) {
    context_make(&driver_context, driver_stack + sizeof driver_stack, driver_entry);
}

void task_init(int pid, void (*driver)(void)) {
    current = tasks = NEW(struct task);
    current->tid = pid;
    current->thread_pointer = arch_thread_pointer();
    current->signal_stack.ss_flags = SS_DISABLE;
    running = true;
    driver_entry = driver;
    start_driver();
}

void task_forked(int pid, bool really) {
    tasks = current;
    current->next = NULL;
    current->tid = pid;
    if (really)
        start_driver();
}

static void begin_thread(void) {
    meter_enter_target();
    registers_resume_child(&current->first_registers, current->first_stack);
}

struct task *task_spawn(const struct registers *call, uintptr_t stack, uintptr_t thread_pointer) {
    struct task *task = NEW(struct task);
    task->tid = FIRST_THREAD_ID + threads_made++;
    task->thread_pointer = thread_pointer;
    task->signal_mask = current->signal_mask;
    task->signal_stack.ss_flags = SS_DISABLE;
    task->first_registers = *call;
    task->first_stack = stack;
    memcpy(task->name, current->name, sizeof task->name);
    context_make(&task->context, (char *)stack - RED_ZONE, begin_thread);
    LIST_APPEND(&tasks, task);
    return task;
}

struct task *task_find(int tid) {
    struct task *task = tasks;
    while (task && task->tid != tid)
        task = task->next;
    return task;
}

bool task_has_ended(int tid) {
    bool is_ours =
        tid == process_id() || (tid >= FIRST_THREAD_ID && tid < FIRST_THREAD_ID + threads_made);
    return is_ours && !task_find(tid);
}

void task_note_serving(void) {
    current->serves = true;
    times_served++;
}

uint32_t tasks_times_served(void) {
    return times_served;
}

static void switch_to_driver(void) {
    running = false;
    context_switch(&current->context, &driver_context);
}

static long block(uint64_t deadline, bool wakes_on_events) {
    if (signal_interrupts())
        return -EINTR;
    if (deadline <= clock_now())
        return -ETIMEDOUT;
    current->blocked = true;
    current->deadline = deadline;
    current->wakes_on_events = wakes_on_events;
    switch_to_driver();
    current->watching = 0;
    return 0;
}

long task_await_event(uint64_t deadline) {
    return block(deadline, true);
}

long task_sleep(uint64_t deadline) {
    current->watching = 0;
    return block(deadline, false);
}

void task_wake(struct task *task) {
    task->blocked = false;
}

void tasks_notify(void) {
    for (struct task *task = tasks; task; task = task->next)
        if (task->wakes_on_events)
            task->blocked = false;
}

void task_yield(void) {
    clock_advance(clock_now() + YIELD_NS);
    switch_to_driver();
}

void task_take_turns(void) {
    if (++current->calls_this_turn >= CALLS_PER_TURN)
        task_yield();
}

bool task_running(void) {
    return running;
}

void tasks_halt(void) {
    halted = true;
    switch_to_driver();
    __builtin_unreachable();
}

/* The first task after the current one that can run, going round. */
static struct task *next_runnable(void) {
    for (struct task *task = current->next; task; task = task->next)
        if (!task->blocked)
            return task;
    for (struct task *task = tasks; task; task = task->next)
        if (!task->blocked)
            return task;
    return NULL;
}

bool tasks_run(void) {
    for (struct task *next; !halted && (next = next_runnable());) {
        if (!current->tid)
            heap_free(current);
        current = next;
        current->calls_this_turn = 0;
        arch_set_thread_pointer(current->thread_pointer);
        switches++;
        running = true;
        context_switch(&driver_context, &current->context);
    }
    return !halted;
}

uint32_t tasks_watching(void) {
    uint32_t watching = 0;
    for (const struct task *task = tasks; task; task = task->next)
        watching |= task->watching;
    return watching;
}

bool tasks_only_sleep(void) {
    for (const struct task *task = tasks; task; task = task->next)
        if (task->wakes_on_events)
            return false;
    return tasks_next_deadline() != NEVER;
}

uint64_t tasks_next_deadline(void) {
    uint64_t next = NEVER;
    for (const struct task *task = tasks; task; task = task->next)
        if (task->blocked)
            next = min(next, task->deadline);
    return next;
}

void tasks_expire(uint64_t now) {
    for (struct task *task = tasks; task; task = task->next)
        if (task->deadline <= now)
            task->blocked = false;
}

uint64_t tasks_switches(void) {
    return switches;
}

SYSCALL(exit, int status) {
    if (tasks == current && !current->next)
        upcall_exit(status);
    futex_release(current);
    LIST_DROP(&tasks, current);
    current->tid = 0; /* tasks_run() frees it */
    switch_to_driver();
    __builtin_unreachable();
}

SYSCALL(gettid, void) {
    return current->tid;
}

SYSCALL(set_tid_address, uint32_t *word) {
    current->clear_tid = word;
    return current->tid;
}

SYSCALL(sched_yield, void) {
    task_yield();
    return 0;
}
