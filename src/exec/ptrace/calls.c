#include "exec/ptrace/calls.h"

#include "exec/process/proc.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

enum { MOST_RANDOM_BYTES = 4096, LINGER_MS = 500 };

/* What the kernel leaves as the result of a call that it means to start again. */
enum { FIRST_RESTART_CODE = -516, LAST_RESTART_CODE = -512 };

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define IF_EQUAL(value, then, otherwise) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then, otherwise)

void calls_watch(bool seeded) {
    struct sock_filter filter[] = {
        LOAD(arch),
        IF_EQUAL(AUDIT_ARCH_X86_64, 0, 8),
        LOAD(nr),
        IF_EQUAL(seeded ? SYS_getrandom : SYS_connect, 7, 0),
        IF_EQUAL(SYS_connect, 6, 0),
        IF_EQUAL(SYS_sendmsg, 5, 0),
        IF_EQUAL(SYS_sendmmsg, 4, 0),
        IF_EQUAL(SYS_sendto, 0, 2),
        LOAD(args[5]), /* the address's length */
        IF_EQUAL(0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
    };
    struct sock_fprog program = {COUNT_OF(filter), filter};
    for (int tries = 0; tries < 2; tries++) {
        if (!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                     &program))
            return;
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); /* which a tracer without privileges implies */
    }
}

static bool copy_in(pid_t task, void *into, uint64_t from, size_t len) {
    return process_vm_readv(task, &(struct iovec){into, len}, 1, &(struct iovec){(void *)from, len},
                            1, 0) == (ssize_t)len;
}

static bool copy_out(pid_t task, uint64_t to, void *from, size_t len) {
    return process_vm_writev(task, &(struct iovec){from, len}, 1, &(struct iovec){(void *)to, len},
                             1, 0) == (ssize_t)len;
}

/* If that fails, the kernel has the last word. */
static void serve_random(pid_t task, struct user_regs_struct *registers, struct rng *rng) {
    uint64_t words[MOST_RANDOM_BYTES / sizeof(uint64_t)];
    size_t len = MIN(registers->rsi, sizeof words);
    for (size_t i = 0; i * sizeof *words < len; i++)
        words[i] = rng_next(rng);
    if (!copy_out(task, registers->rdi, words, len))
        return;
    registers->orig_rax = -1ULL;
    registers->rax = len;
    ptrace(PTRACE_SETREGS, task, NULL, registers);
}

bool calls_examine(pid_t task, pid_t process, struct rng *rng, struct port *destination) {
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, task, NULL, &r) != 0)
        return false;
    struct msghdr message = {0};
    if (r.orig_rax == SYS_getrandom)
        serve_random(task, &r, rng);
    else if (r.orig_rax == SYS_connect)
        message = (struct msghdr){.msg_name = (void *)r.rsi, .msg_namelen = (socklen_t)r.rdx};
    else if (r.orig_rax == SYS_sendto)
        message = (struct msghdr){.msg_name = (void *)r.r8, .msg_namelen = (socklen_t)r.r9};
    else if (!copy_in(task, &message, r.rsi, sizeof message))
        return false;
    if (!message.msg_name)
        return false;

    *destination = (struct port){.type = ports_type_of(process, (int)r.rdi)};
    struct address *address = &destination->address;
    address->len = MIN(message.msg_namelen, (socklen_t)sizeof address->local);
    return copy_in(task, address, (uintptr_t)message.msg_name, address->len) &&
           port_complete(destination);
}

static bool is_brief_ms(uint64_t timeout_ms) {
    return (int)timeout_ms > 0 && (int)timeout_ms <= LINGER_MS;
}

/* For a timeval or a timespec, which differ only in their unit. */
static bool is_brief_at(pid_t task, uint64_t address, long per_ms) {
    struct timespec time;
    return address && copy_in(task, &time, address, sizeof time) && !time.tv_sec &&
           time.tv_nsec <= LINGER_MS * per_ms;
}

static enum rest rest_in(pid_t task, uint64_t number, const uint64_t *args) {
    bool brief;
    switch (number) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return REST_DOZES;
    case SYS_select:
    case SYS_pselect6:
        if ((uint32_t)args[0] == 0 && args[4])
            return REST_DOZES;
        brief = is_brief_at(task, args[4], number == SYS_select ? 1000 : 1000000);
        break;
    case SYS_poll:
        if ((uint32_t)args[1] == 0 && (int)args[2] > 0)
            return REST_DOZES;
        brief = is_brief_ms(args[2]);
        break;
    case SYS_ppoll:
        if ((uint32_t)args[1] == 0 && args[2])
            return REST_DOZES;
        brief = is_brief_at(task, args[2], 1000000);
        break;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        brief = is_brief_ms(args[3]);
        break;
    default:
        brief = false;
    }
    return brief ? REST_LINGERS : REST_WAITS;
}

enum rest calls_rest(struct buf *text, pid_t task) {
    char *at = (char *)proc_read(text, task, "syscall");
    if (strncmp(at, "running", strlen("running")) == 0)
        return REST_OVER;
    uint64_t number = strtoull(at, &at, 10), args[5];
    for (size_t i = 0; i < COUNT_OF(args); i++)
        args[i] = strtoull(at, &at, 16);
    return rest_in(task, number, args);
}

/* An interrupted select() leaves its sets as they were, in whole words. */
static void clear_sets(pid_t task, uint32_t descriptors, const uint64_t sets[3]) {
    fd_set none = {0};
    size_t len = MIN((descriptors + NFDBITS - 1) / NFDBITS * sizeof(fd_mask), sizeof none);
    for (size_t i = 0; i < 3; i++)
        if (sets[i])
            (void)copy_out(task, sets[i], &none, len);
}

void calls_end_rest(pid_t task) {
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, task, NULL, &r) != 0)
        return;
    const uint64_t args[] = {r.rdi, r.rsi, r.rdx, r.r10, r.r8};
    int64_t result = (int64_t)r.rax;
    bool was_cut =
        result == -EINTR || (result >= FIRST_RESTART_CODE && result <= LAST_RESTART_CODE);
    if (!was_cut || rest_in(task, r.orig_rax, args) == REST_WAITS)
        return;
    if (r.orig_rax == SYS_select || r.orig_rax == SYS_pselect6)
        clear_sets(task, (uint32_t)args[0], args + 1);
    r.rax = 0;
    ptrace(PTRACE_SETREGS, task, NULL, &r);
}
