#include "exec/ptrace/syscalls.h"

#include "base/clock.h"
#include "exec/ptrace/tracee.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>

enum { MOST_RANDOM_BYTES = 4096, NOT_FOR_READING = O_WRONLY | O_DIRECTORY | O_PATH };

#define STOP SCMP_ACT_TRACE(0)

static void stop_at(scmp_filter_ctx filter, int number) {
    REQUIRE(seccomp_rule_add(filter, STOP, number, 0) == 0);
}

static void stop_at_if(scmp_filter_ctx filter, int number, struct scmp_arg_cmp condition) {
    REQUIRE(seccomp_rule_add(filter, STOP, number, 1, condition) == 0);
}

scmp_filter_ctx syscalls_make_filter(bool seeded, bool has_roots) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    REQUIRE(filter);
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0);
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1); /* no slow guard against speculation */

    if (seeded)
        stop_at(filter, SYS_getrandom);
    for (size_t i = 0; has_roots && i < FILE_CALLS; i++)
        stop_at(filter, file_calls[i].number);
    stop_at(filter, SYS_execve);
    stop_at(filter, SYS_execveat);
    stop_at(filter, SYS_connect);
    stop_at(filter, SYS_sendmsg);
    stop_at(filter, SYS_sendmmsg);
    stop_at_if(filter, SYS_sendto, SCMP_A4(SCMP_CMP_NE, 0, 0));
    stop_at_if(filter, SYS_open, SCMP_A1(SCMP_CMP_MASKED_EQ, NOT_FOR_READING, 0));
    stop_at_if(filter, SYS_openat, SCMP_A2(SCMP_CMP_MASKED_EQ, NOT_FOR_READING, 0));
    stop_at(filter, SYS_openat2);
    stop_at(filter, SYS_alarm);
    stop_at_if(filter, SYS_setitimer, SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, ITIMER_REAL));
    stop_at(filter, SYS_timerfd_settime);
    stop_at(filter, SYS_memfd_create);
    REQUIRE(seccomp_rule_add(filter, STOP, SYS_mmap, 2,
                             SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC),
                             SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_ANONYMOUS, 0)) == 0);
    return filter;
}

/* Without privileges, a filter needs the promise to gain none. Being traced implies that anyway. */
void syscalls_load_filter(scmp_filter_ctx filter) {
    if (seccomp_load(filter) == 0)
        return;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    (void)!seccomp_load(filter);
}

/* If that fails, the kernel has the last word. */
static void serve_random(pid_t thread, struct user_regs_struct *registers, struct rng *rng) {
    uint64_t words[MOST_RANDOM_BYTES / sizeof(uint64_t)];
    size_t len = MIN(registers->rsi, sizeof words);
    for (size_t i = 0; i * sizeof *words < len; i++)
        words[i] = rng_next(rng);
    if (!tracee_write(thread, registers->rdi, words, len))
        return;
    registers->orig_rax = -1ULL;
    registers->rax = len;
    tracee_set_registers(thread, registers);
}

static struct trapped_syscall call_out(pid_t thread, pid_t process,
                                       const struct user_regs_struct *r) {
    struct trapped_syscall call = {.kind = TRAPPED_NOTHING};
    struct msghdr message = {0};
    if (r->orig_rax == SYS_connect)
        message = (struct msghdr){.msg_name = (void *)r->rsi, .msg_namelen = (socklen_t)r->rdx};
    else if (r->orig_rax == SYS_sendto)
        message = (struct msghdr){.msg_name = (void *)r->r8, .msg_namelen = (socklen_t)r->r9};
    else
        tracee_read(thread, r->rsi, &message, sizeof message);
    if (!message.msg_name)
        return call;

    call.destination.type = ports_type_of(process, (int)r->rdi);
    struct net_address *address = &call.destination.address;
    address->len = MIN(message.msg_namelen, (socklen_t)sizeof address->local);
    if (tracee_read(thread, (uintptr_t)message.msg_name, address, address->len) &&
        call.destination.type != SOCK_RAW && port_complete(&call.destination))
        call.kind = TRAPPED_CALL_OUT;
    return call;
}

static uint64_t to_ns(struct timespec time) {
    return MIN((uint64_t)time.tv_sec, (uint64_t)UINT32_MAX) * 1000000000 + (uint64_t)time.tv_nsec;
}

/* The call does not say which clock the timer follows. A date is far larger than any uptime. */
static uint64_t ns_until(uint64_t moment_ns) {
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    uint64_t now_ns = moment_ns > to_ns(date) / 2 ? to_ns(date) : clock_now_ns();
    return moment_ns - MIN(moment_ns, now_ns);
}

static struct trapped_syscall set_timer(pid_t thread, pid_t process,
                                        const struct user_regs_struct *r) {
    struct armed_timer timer = {process, .is_alarm = r->orig_rax != SYS_timerfd_settime};
    struct itimerspec setting = {0};
    if (r->orig_rax == SYS_alarm) {
        setting.it_value.tv_sec = (uint32_t)r->rdi;
    } else if (r->orig_rax == SYS_setitimer) {
        struct itimerval coarse = {0};
        tracee_read(thread, r->rsi, &coarse, sizeof coarse);
        TIMEVAL_TO_TIMESPEC(&coarse.it_value, &setting.it_value);
        TIMEVAL_TO_TIMESPEC(&coarse.it_interval, &setting.it_interval);
    } else {
        timer.fd = (int)r->rdi;
        tracee_read(thread, r->rdx, &setting, sizeof setting);
    }
    uint64_t ns = to_ns(setting.it_value);
    bool absolute = !timer.is_alarm && r->rsi & TFD_TIMER_ABSTIME;
    timer.due_ns = clock_now_ns() + (absolute ? ns_until(ns) : ns);
    timer.repeats = ns && to_ns(setting.it_interval);
    return (struct trapped_syscall){TRAPPED_SET_TIMER, .timer = timer};
}

struct trapped_syscall syscalls_examine(pid_t thread, pid_t process, struct rng *rng) {
    struct user_regs_struct registers;
    if (!tracee_registers(thread, &registers))
        return (struct trapped_syscall){.kind = TRAPPED_NOTHING};
    switch (registers.orig_rax) {
    case SYS_connect:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return call_out(thread, process, &registers);
    case SYS_open:
    case SYS_openat:
        if ((registers.orig_rax == SYS_open ? registers.rsi : registers.rdx) & NOT_FOR_READING)
            break;
        return (struct trapped_syscall){.kind = TRAPPED_OPEN};
    case SYS_openat2:
        return (struct trapped_syscall){.kind = TRAPPED_OPEN};
    case SYS_execve:
    case SYS_execveat:
        return (struct trapped_syscall){.kind = TRAPPED_EXEC};
    case SYS_mmap:
        return (struct trapped_syscall){.kind = TRAPPED_MAP_CODE};
    case SYS_alarm:
    case SYS_setitimer:
    case SYS_timerfd_settime:
        return set_timer(thread, process, &registers);
    case SYS_memfd_create:
        return (struct trapped_syscall){.kind = TRAPPED_MAKE_MEMFD};
    case SYS_getrandom:
        serve_random(thread, &registers, rng);
        break;
    default:
        break;
    }
    return (struct trapped_syscall){.kind = file_call_of(registers.orig_rax) ? TRAPPED_FILE_CALL
                                                                             : TRAPPED_NOTHING};
}
