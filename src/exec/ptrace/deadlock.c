#include "exec/ptrace/deadlock.h"

#include "exec/net/ports.h"
#include "exec/process/proc.h"
#include "exec/ptrace/tracee.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

/* What it takes to end a thread's wait. */
enum waker {
    WAKER_OUTSIDE,      /* time, a client, or something that we do not understand */
    WAKER_LOCK_OWNER,   /* the thread `other` */
    WAKER_JOINED,       /* likewise */
    WAKER_SAME_PROCESS, /* any of its threads, or a signal's handler */
    WAKER_PIPE_HOLDER,  /* the same, or any process that has the pipe */
    WAKER_ANY_PROCESS,
    WAKER_NONE, /* it has exited */
};

struct waiter {
    const struct traced_task *task;
    enum waker waker;
    pid_t other;
    bool can_run;
};

enum { LINK_BYTES = 64 };

/* glibc waits on a mutex's first word, with a value of 2 or, if it is robust, its owner's id. */
static pid_t mutex_owner(const struct traced_task *task) {
    const struct thread_wait *wait = &task->wait;
    struct __pthread_mutex_s mutex;
    bool inherits_priority = wait->operation == FUTEX_LOCK_PI;
    if ((wait->operation != FUTEX_WAIT && !inherits_priority) ||
        !tracee_read(task->id, wait->address, &mutex, sizeof mutex))
        return 0;
    enum { KIND_FLAGS = 0x3f3, MOST_USERS = 4096 };
    bool is_plain = mutex.__lock == 2 && !mutex.__list.__prev && !mutex.__list.__next;
    bool names_owner = (mutex.__lock & FUTEX_TID_MASK) == mutex.__owner;
    bool is_mutex = (is_plain || names_owner) && !(mutex.__kind & ~KIND_FLAGS) &&
                    mutex.__nusers >= 1 && mutex.__nusers <= MOST_USERS;
    return is_mutex ? MAX(mutex.__owner, 0) : 0;
}

/* Readers and writers wait on different words of the lock. Only a writer leaves its id there. */
static pid_t rwlock_writer(const struct traced_task *task) {
    enum { WRITE_PHASE_AND_LOCKED = 3 };
    const size_t words[] = {offsetof(struct __pthread_rwlock_arch_t, __wrphase_futex),
                            offsetof(struct __pthread_rwlock_arch_t, __writers_futex)};
    if (task->wait.operation != FUTEX_WAIT_BITSET || task->wait.value != 3)
        return 0;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct __pthread_rwlock_arch_t lock;
        if (tracee_read(task->id, task->wait.address - words[i], &lock, sizeof lock) &&
            (lock.__readers & WRITE_PHASE_AND_LOCKED) == WRITE_PHASE_AND_LOCKED &&
            (lock.__wrphase_futex | 2) == 3 && (lock.__writers_futex | 2) == 3 && !lock.__pad3 &&
            !lock.__pad4 && !lock.__pad2 && lock.__flags <= 2 && lock.__cur_writer > 0)
            return lock.__cur_writer;
    }
    return 0;
}

static bool is_idle_lock(const struct deadlock_detector *detector, uint64_t address) {
    VEC_EACH (idle, &detector->idle_locks)
        if (*idle == address)
            return true;
    return false;
}

/* The kernel clears a thread's id in its descriptor when it ends, and a join waits for that. */
static bool is_join(const struct task_list *tasks, const struct traced_task *task) {
    const struct traced_task *joined = tasks_find(tasks, (pid_t)task->wait.value);
    return task->wait.shared && joined && joined->process == task->process && joined != task;
}

static void classify_futex(const struct deadlock_detector *detector, const struct task_list *tasks,
                           struct waiter *waiter) {
    const struct traced_task *task = waiter->task;
    waiter->waker = task->wait.shared ? WAKER_ANY_PROCESS : WAKER_SAME_PROCESS;
    if (is_idle_lock(detector, task->wait.address))
        return;
    if ((waiter->other = mutex_owner(task) ?: rwlock_writer(task))) {
        /* After a fork, the owner of a private lock may be a thread that stayed in the parent. */
        const struct traced_task *owner = tasks_find(tasks, waiter->other);
        if (owner && owner->process != task->process && !task->wait.shared)
            waiter->other = 0;
        if (owner || !task->wait.shared || !detector->has_helpers)
            waiter->waker = WAKER_LOCK_OWNER;
    } else if (is_join(tasks, task)) {
        waiter->waker = WAKER_JOINED;
        waiter->other = (pid_t)task->wait.value;
    }
}

static bool waits_on_pipe(const struct traced_task *task) {
    char link[LINK_BYTES];
    proc_fd_link(task->id, task->wait.fd, link, sizeof link);
    return strncmp(link, "pipe:", strlen("pipe:")) == 0 ||
           strcmp(link, "anon_inode:[eventfd]") == 0;
}

static struct waiter classify(const struct deadlock_detector *detector,
                              const struct task_list *tasks, const struct traced_task *task) {
    struct waiter waiter = {task, .waker = WAKER_OUTSIDE};
    enum wait_kind kind = task->wait.kind;
    if (task->exiting)
        waiter.waker = WAKER_NONE;
    else if (kind == WAIT_FUTEX && !task->wait.timed)
        classify_futex(detector, tasks, &waiter);
    else if ((kind == WAIT_READ || kind == WAIT_WRITE) && waits_on_pipe(task))
        waiter.waker = WAKER_PIPE_HOLDER;
    else if (kind == WAIT_SIGNAL)
        waiter.waker = WAKER_SAME_PROCESS;
    else if (kind == WAIT_CHILD || kind == WAIT_FILE_LOCK)
        waiter.waker = WAKER_ANY_PROCESS;
    waiter.can_run = waiter.waker == WAKER_OUTSIDE;
    return waiter;
}

static struct waiter *waiter_of(const struct deadlock_detector *detector, pid_t id) {
    VEC_EACH (waiter, &detector->waiters)
        if (waiter->task->id == id)
            return waiter;
    return NULL;
}

static bool process_can_run(const struct deadlock_detector *detector, pid_t process) {
    VEC_EACH (waiter, &detector->waiters)
        if (waiter->can_run && waiter->task->process == process)
            return true;
    return false;
}

static bool any_can_run(const struct deadlock_detector *detector) {
    VEC_EACH (waiter, &detector->waiters)
        if (waiter->can_run)
            return true;
    return detector->has_helpers;
}

static bool has_descriptor(pid_t thread, const char *wanted) {
    struct strings names = proc_list(thread, "fd");
    bool found = false;
    for (size_t i = 0; i < names.len && !found; i++) {
        char link[LINK_BYTES];
        proc_fd_link(thread, (int)strtol(names.items[i], NULL, 10), link, sizeof link);
        found = strcmp(link, wanted) == 0;
    }
    strings_free(&names);
    return found;
}

static bool pipe_holder_can_run(const struct deadlock_detector *detector,
                                const struct traced_task *task) {
    char link[LINK_BYTES];
    proc_fd_link(task->id, task->wait.fd, link, sizeof link);
    pid_t searched = 0;
    VEC_EACH (waiter, &detector->waiters) {
        if (!waiter->can_run || waiter->task->process == searched)
            continue;
        searched = waiter->task->process;
        if (has_descriptor(waiter->task->id, link))
            return true;
    }
    return false;
}

/* Handlers for the signals that ask a server to end do not count, since nearly all have those. */
static bool may_be_signalled(const struct deadlock_detector *detector, struct task_list *tasks,
                             const struct timer_list *timers, const struct traced_task *task) {
    const uint64_t real_time = UINT64_MAX << (SIGRTMIN - 1);
    const uint64_t from_kernel = TASK_SIGNAL(SIGIO) | TASK_SIGNAL(SIGURG) | real_time;
    const uint64_t from_processes =
        TASK_SIGNAL(SIGCHLD) | TASK_SIGNAL(SIGUSR1) | TASK_SIGNAL(SIGUSR2) | TASK_SIGNAL(SIGALRM);
    uint64_t caught = tasks_caught_signals(tasks, task->id);
    bool awaits_signal = task->wait.kind == WAIT_SIGNAL;
    return caught & from_kernel || timers_will_signal(timers, task->process) ||
           ((awaits_signal || caught & from_processes) && any_can_run(detector));
}

static bool can_be_woken(const struct deadlock_detector *detector, struct task_list *tasks,
                         const struct timer_list *timers, const struct waiter *waiter) {
    const struct traced_task *task = waiter->task;
    const struct waiter *other = waiter_of(detector, waiter->other);
    if (waiter->waker == WAKER_NONE)
        return false;
    if (waiter->waker == WAKER_LOCK_OWNER || waiter->waker == WAKER_JOINED)
        return other && other->can_run;
    return process_can_run(detector, task->process) ||
           (waiter->waker == WAKER_ANY_PROCESS && any_can_run(detector)) ||
           (waiter->waker == WAKER_PIPE_HOLDER && pipe_holder_can_run(detector, task)) ||
           may_be_signalled(detector, tasks, timers, task);
}

/* Follows the owners from a waiter for a lock. If they lead to a stuck lock waiter and never back
 * to this one, it is only queued behind the real cause. */
static bool is_root_cause(const struct deadlock_detector *detector, const struct waiter *waiter) {
    const struct waiter *owner = waiter_of(detector, waiter->other);
    if (!owner || owner->waker != WAKER_LOCK_OWNER)
        return true;
    for (size_t i = 0; i < detector->waiters.len && owner && owner != waiter; i++)
        owner = waiter_of(detector, owner->other);
    return owner == waiter;
}

/* A stuck thread that waits for no lock matters only if this step has led it there, and if clients
 * depend on its process. */
static pid_t choose_stuck(const struct deadlock_detector *detector) {
    VEC_EACH (waiter, &detector->waiters)
        if (!waiter->can_run && waiter->waker == WAKER_LOCK_OWNER &&
            is_root_cause(detector, waiter))
            return waiter->task->id;
    VEC_EACH (waiter, &detector->waiters) {
        const struct traced_task *task = waiter->task;
        bool waits_for_task = waiter->waker == WAKER_JOINED || task->wait.kind == WAIT_CHILD;
        if (!waiter->can_run && !detector->is_client && task->step_ns && !task->exiting &&
            !waits_for_task && ports_has_socket(task->process))
            return task->id;
    }
    return 0;
}

void deadlock_end_start(struct deadlock_detector *detector, const struct task_list *tasks) {
    detector->idle_locks.len = 0;
    VEC_EACH (task, &tasks->all)
        if (task->wait.kind == WAIT_FUTEX && !task->wait.timed)
            VEC_PUSH(&detector->idle_locks, task->wait.address);
}

/* In an ordinary step this finds that all threads wait for the outside world, and does no more. */
pid_t deadlock_find(struct deadlock_detector *detector, struct task_list *tasks,
                    const struct timer_list *timers) {
    detector->waiters.len = 0;
    VEC_EACH (task, &tasks->all)
        VEC_PUSH(&detector->waiters, classify(detector, tasks, task));
    for (bool changed = true; changed;) {
        changed = false;
        VEC_EACH (waiter, &detector->waiters)
            if (!waiter->can_run && can_be_woken(detector, tasks, timers, waiter))
                waiter->can_run = changed = true;
    }
    return choose_stuck(detector);
}
