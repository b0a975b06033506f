#include "exec/ptrace/waits.h"

#include "exec/process/proc.h"
#include "exec/ptrace/tracee.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>

/* What the kernel leaves as the result of a call that it means to start again. */
enum { FIRST_RESTART_CODE = -516, LAST_RESTART_CODE = -512 };

enum { SYSCALL_ARGUMENTS = 6 };

/* A timeval and a timespec differ only in the unit of their second member. */
enum time_unit { MICROSECONDS = 1000, NANOSECONDS = 1000000 };

static uint64_t to_ms(struct timespec time, enum time_unit per_ms) {
    return MIN((uint64_t)time.tv_sec, (uint64_t)UINT32_MAX) * 1000 +
           ((uint64_t)time.tv_nsec + per_ms - 1) / per_ms;
}

static struct thread_wait wait_with_ms(enum wait_kind kind, uint64_t argument) {
    int ms = (int)argument;
    return (struct thread_wait){kind, .timed = ms >= 0, .timeout_ms = ms >= 0 ? (uint64_t)ms : 0};
}

static struct thread_wait wait_with_time_at(enum wait_kind kind, pid_t thread, uint64_t address,
                                            enum time_unit unit) {
    struct timespec time = {0};
    if (address)
        tracee_read(thread, address, &time, sizeof time);
    return (struct thread_wait){kind, .timed = address != 0, .timeout_ms = to_ms(time, unit)};
}

static void make_relative(struct thread_wait *wait, clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    wait->timeout_ms -= MIN(wait->timeout_ms, to_ms(now, NANOSECONDS));
}

static struct thread_wait clock_sleep(pid_t thread, const uint64_t *args) {
    struct thread_wait wait = wait_with_time_at(WAIT_SLEEP, thread, args[2], NANOSECONDS);
    if (args[1] & TIMER_ABSTIME)
        make_relative(&wait, (clockid_t)args[0]);
    return wait;
}

/* After a signal, a timed wait goes on in a call that has only the first one's arguments. Those of
 * a sleep are a clock's small number, no flags and a pointer. */
static struct thread_wait restarted_wait(pid_t thread, const uint64_t *args) {
    bool sleeps = args[0] <= CLOCK_BOOTTIME && args[1] == 0 && args[2] > UINT32_MAX;
    return sleeps ? clock_sleep(thread, args) : (struct thread_wait){.kind = WAIT_INPUT};
}

static struct thread_wait futex_wait(pid_t thread, const uint64_t *args) {
    struct thread_wait wait = wait_with_time_at(WAIT_FUTEX, thread, args[3], NANOSECONDS);
    wait.address = args[0];
    wait.operation = (int)args[1] & FUTEX_CMD_MASK;
    wait.shared = !(args[1] & FUTEX_PRIVATE_FLAG);
    wait.value = (uint32_t)args[2];
    bool by_date = args[1] & FUTEX_CLOCK_REALTIME || wait.operation == FUTEX_LOCK_PI;
    if (wait.operation != FUTEX_WAIT)
        make_relative(&wait, by_date ? CLOCK_REALTIME : CLOCK_MONOTONIC);
    return wait;
}

/* select() and poll() on no descriptors are ways to sleep. */
static struct thread_wait on_descriptors(uint64_t count, struct thread_wait wait) {
    if ((uint32_t)count == 0)
        wait.kind = wait.timed ? WAIT_SLEEP : WAIT_SIGNAL;
    return wait;
}

static struct thread_wait decode(pid_t thread, uint64_t number, const uint64_t *args) {
    switch (number) {
    case SYS_nanosleep:
        return wait_with_time_at(WAIT_SLEEP, thread, args[0], NANOSECONDS);
    case SYS_clock_nanosleep:
        return clock_sleep(thread, args);
    case SYS_restart_syscall:
        return restarted_wait(thread, args);
    case SYS_select:
        return on_descriptors(args[0],
                              wait_with_time_at(WAIT_INPUT, thread, args[4], MICROSECONDS));
    case SYS_pselect6:
        return on_descriptors(args[0], wait_with_time_at(WAIT_INPUT, thread, args[4], NANOSECONDS));
    case SYS_poll:
        return on_descriptors(args[1], wait_with_ms(WAIT_INPUT, args[2]));
    case SYS_ppoll:
        return on_descriptors(args[1], wait_with_time_at(WAIT_INPUT, thread, args[2], NANOSECONDS));
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return wait_with_ms(WAIT_INPUT, args[3]);
    case SYS_epoll_pwait2:
        return wait_with_time_at(WAIT_INPUT, thread, args[3], NANOSECONDS);
    case SYS_futex:
        return futex_wait(thread, args);
    case SYS_read:
    case SYS_readv:
        return (struct thread_wait){WAIT_READ, .fd = (int)args[0]};
    case SYS_write:
    case SYS_writev:
        return (struct thread_wait){WAIT_WRITE, .fd = (int)args[0]};
    case SYS_flock:
    case SYS_fcntl:
        return (struct thread_wait){.kind = WAIT_FILE_LOCK};
    case SYS_pause:
    case SYS_rt_sigsuspend:
        return (struct thread_wait){.kind = WAIT_SIGNAL};
    case SYS_wait4:
    case SYS_waitid:
        return (struct thread_wait){.kind = WAIT_CHILD};
    default:
        return (struct thread_wait){.kind = WAIT_INPUT};
    }
}

struct thread_wait wait_of(struct buf *text, pid_t thread) {
    char *rest = (char *)proc_read(text, thread, "syscall");
    if (strncmp(rest, "running", strlen("running")) == 0)
        return (struct thread_wait){.kind = WAIT_NOTHING};
    if (!*rest)
        return (struct thread_wait){.kind = WAIT_INPUT};
    uint64_t number = strtoull(rest, &rest, 10), args[SYSCALL_ARGUMENTS];
    for (size_t i = 0; i < COUNT_OF(args); i++)
        args[i] = strtoull(rest, &rest, 16);
    return decode(thread, number, args);
}

/* An interrupted select() leaves its sets as they were, in whole words. */
static void clear_sets(pid_t thread, uint32_t descriptors, const uint64_t sets[3]) {
    fd_set none = {0};
    size_t len = MIN((descriptors + NFDBITS - 1) / NFDBITS * sizeof(fd_mask), sizeof none);
    for (size_t i = 0; i < 3; i++)
        if (sets[i])
            tracee_write(thread, sets[i], &none, len);
}

void wait_expire(pid_t thread) {
    struct user_regs_struct r;
    if (!tracee_registers(thread, &r))
        return;
    const uint64_t args[SYSCALL_ARGUMENTS] = {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9};
    int64_t result = (int64_t)r.rax;
    bool was_interrupted =
        result == -EINTR || (result >= FIRST_RESTART_CODE && result <= LAST_RESTART_CODE);
    if (!was_interrupted || !decode(thread, r.orig_rax, args).timed)
        return;
    if (r.orig_rax == SYS_select || r.orig_rax == SYS_pselect6)
        clear_sets(thread, (uint32_t)args[0], args + 1);
    r.rax = r.orig_rax == SYS_futex ? (uint64_t)-ETIMEDOUT : 0;
    tracee_set_registers(thread, &r);
}
