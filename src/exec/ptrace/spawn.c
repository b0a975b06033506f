#include "exec/ptrace/spawn.h"

#include "exec/ptrace/syscalls.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TRACE_OPTIONS = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                    PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESECCOMP |
                    PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL
};

struct spawn_request {
    const struct process_config *config;
    scmp_filter_ctx filter;
    int gate; /* a byte comes once the child is traced */
};

/* Shares our memory, since a copy of the fuzzer's would cost more than the target's start. Once
 * past the gate it may use the heap, because we only wait for it from then on. */
static int become_target(void *context) {
    const struct spawn_request *request = context;
    sigset_t none;
    sigemptyset(&none);
    if (read(request->gate, &(char){0}, 1) != 1)
        _exit(127);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    syscalls_load_filter(request->filter);
    execve(request->config->program, request->config->argv, request->config->envp);
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", request->config->program);
    _exit(127);
}

/* The filter stops the child at its own execve(), while it still shares our memory. The stop that
 * follows, or the child's end, is left for the tracer to collect. */
static void await_exec(pid_t child) {
    const int at_filter = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    siginfo_t info = {0};
    while (waitid(P_PID, (id_t)child, &info, WEXITED | WSTOPPED | WNOWAIT) == 0 &&
           info.si_status == at_filter)
        ptrace(PTRACE_CONT, child, NULL, NULL);
}

pid_t spawn_traced(const struct process_config *config, scmp_filter_ctx filter) {
    static _Alignas(16) char stack[256 << 10];
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return -1;
    struct spawn_request request = {config, filter, gate[1]};
    /* Only for this moment, in which there is no target that could read our memory. */
    prctl(PR_SET_DUMPABLE, 1);
    pid_t child = clone(become_target, stack + sizeof stack, CLONE_VM | SIGCHLD, &request);
    bool traced = child > 0 && ptrace(PTRACE_SEIZE, child, NULL, (long)TRACE_OPTIONS) == 0;
    int cause = errno;
    prctl(PR_SET_DUMPABLE, 0);
    close(gate[1]);
    if (traced)
        send(gate[0], "", 1, MSG_NOSIGNAL);
    shutdown(gate[0], SHUT_WR);
    if (child > 0)
        await_exec(child);
    close(gate[0]);
    errno = cause;
    return traced ? child : -1;
}
