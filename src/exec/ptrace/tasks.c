#include "exec/ptrace/tasks.h"

#include "exec/process/proc.h"
#include "exec/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TASKS = 4096, PAGE = 4096, EVENTS_AT_A_TIME = 256 };

/* Enough for a failed login or for a Go panic, and few for a loop that sleeps for ever. */
enum { HURRIES_PER_STEP = 12, HURRIES_PER_THREAD_AT_START = 1 };

/* Breakpoints in every library do not pay in a sandbox that is soon built anew. */
enum { FORKS_BEFORE_PREPARING = 8 };

/* What a stop costs the task, at most. It is not held against the time-out. */
enum { STOP_NS = 50000 };

static long trace(enum __ptrace_request request, pid_t id, uintptr_t data) {
    return ptrace(request, id, NULL, data);
}

static struct task *find(const struct tasks *tasks, pid_t id) {
    VEC_EACH (task, &tasks->list)
        if (task->id == id)
            return task;
    return NULL;
}

/* The pointer lasts until the next change to the list. */
static struct task *enrol(struct tasks *tasks, pid_t id) {
    struct task *task = find(tasks, id);
    if (task)
        return task;
    pid_t process = (pid_t)proc_number(proc_read(&tasks->text, id, "status"), "\nTgid:");
    if (tasks->list.len >= MAX_TASKS)
        kill(id, SIGKILL);
    task = VEC_ADD(&tasks->list);
    *task = (struct task){.id = id, .process = process};
    task->hurries =
        tasks->starting && id != process ? HURRIES_PER_THREAD_AT_START : HURRIES_PER_STEP;
    return task;
}

static void dismiss(struct tasks *tasks, pid_t id) {
    const struct task *task = find(tasks, id);
    if (task)
        VEC_REMOVE(&tasks->list, (size_t)(task - tasks->list.items));
    gauge_forget(tasks->gauge, id);
}

struct birth {
    const struct process_config *config;
    bool seeded;
    int gate; /* a byte comes once it is traced, and this closes at its exec */
};

/* Shares our memory, since a copy of the fuzzer's would cost more than the target's start. */
static int become_target(void *context) {
    const struct birth *birth = context;
    sigset_t none;
    sigemptyset(&none);
    if (read(birth->gate, &(char){0}, 1) != 1)
        _exit(127);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    calls_watch(birth->seeded);
    execve(birth->config->program, birth->config->argv, birth->config->envp);
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", birth->config->program);
    _exit(127);
}

static bool execute(struct tasks *tasks, const struct process_config *config) {
    static _Alignas(16) char stack[64 << 10];
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
        return false;
    struct birth birth = {config, tasks->seeded, gate[1]};
    /* Only for this moment, in which there is no target that could read our memory. */
    prctl(PR_SET_DUMPABLE, 1);
    tasks->first = clone(become_target, stack + sizeof stack, CLONE_VM | SIGCHLD, &birth);
    bool traced =
        tasks->first > 0 &&
        trace(PTRACE_SEIZE, tasks->first,
              PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
                  PTRACE_O_TRACEEXIT | PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL) == 0;
    int cause = errno;
    prctl(PR_SET_DUMPABLE, 0);
    close(gate[1]);
    if (traced) {
        enrol(tasks, tasks->first);
        send(gate[0], "", 1, MSG_NOSIGNAL);
    }
    shutdown(gate[0], SHUT_WR);
    /* Until its exec, or its exit, either of which stops it. */
    waitid(P_PID, (id_t)tasks->first, &(siginfo_t){0}, WEXITED | WSTOPPED | WNOWAIT);
    close(gate[0]);
    errno = cause;
    return traced;
}

static uint64_t code_kb_of(const char *status) {
    return proc_number(status, "\nVmExe:") + proc_number(status, "\nVmLib:");
}

static bool fork_from_origin(struct tasks *tasks) {
    if (tasks->origin.forks == FORKS_BEFORE_PREPARING) {
        gauge_prepare_origin(tasks->gauge, tasks->origin.held);
        tasks->code_kb_at_origin =
            code_kb_of(proc_read(&tasks->text, tasks->origin.held, "status"));
    }
    tasks->rng = tasks->rng_at_origin;
    if (!(tasks->first = origin_fork(&tasks->origin))) {
        origin_give_up(&tasks->origin);
        tasks_kill(tasks);
        return false;
    }
    struct task *task = enrol(tasks, tasks->first);
    if (gauge_inherit(tasks->gauge, task->id))
        task->code_kb = tasks->code_kb_at_origin;
    trace(PTRACE_CONT, task->id, 0);
    return true;
}

bool tasks_start(struct tasks *tasks, const struct process_config *config, uint64_t seed) {
    bool restarts = tasks->first != 0;
    tasks->starting = true;
    if (tasks->origin.held && fork_from_origin(tasks))
        return true;
    tasks->rng = (struct rng){seed};
    if (!execute(tasks, config))
        return false;
    if (restarts && tasks->seeded)
        origin_await(&tasks->origin, tasks->first);
    return true;
}

/* One that is being born stops for us before it runs, and is killed then. Orphans fall to us, so
 * whatever is left descends from a child of ours. */
void tasks_kill(struct tasks *tasks) {
    VEC_EACH (task, &tasks->list) {
        kill(task->id, SIGKILL);
        trace(PTRACE_CONT, task->id, 0);
    }
    struct origin *origin = &tasks->origin;
    int status = 0;
    while (WIFSTOPPED(status) || !origin->held || !origin_is_only_child(origin)) {
        pid_t id = waitpid(-1, &status, __WALL);
        if (id < 0)
            break;
        if (id == origin->held)
            origin_give_up(origin);
        else if (WIFSTOPPED(status) && kill(id, SIGKILL) == 0)
            trace(PTRACE_CONT, id, 0);
    }
    while (tasks->list.len)
        dismiss(tasks, tasks->list.items[0].id);
    tasks->stricken = 0;
}

/* `set` names a line of the task's status. */
static bool is_in_set(struct tasks *tasks, pid_t id, const char *set, int signal) {
    const char *line = strstr(proc_read(&tasks->text, id, "status"), set);
    return line && strtoull(line + strlen(set), NULL, 16) >> (signal - 1) & 1;
}

static bool handles(struct tasks *tasks, pid_t id, int signal) {
    return is_in_set(tasks, id, "\nSigCgt:", signal);
}

/* A client that can end the oldest process by hanging up has found a bug. A child that serves one
 * connection may well end that way. */
static bool hang_up_kills_server(struct tasks *tasks, pid_t id) {
    const struct task *task = find(tasks, id);
    return task && task->process == tasks->list.items[0].process && !handles(tasks, id, SIGPIPE) &&
           !is_in_set(tasks, id, "\nSigIgn:", SIGPIPE);
}

static bool is_fatal(struct tasks *tasks, pid_t id, int signal) {
    if (signal == SIGPIPE)
        return hang_up_kills_server(tasks, id);
    if (signal != SIGSEGV && signal != SIGBUS && signal != SIGFPE && signal != SIGILL &&
        signal != SIGTRAP && signal != SIGSYS)
        return signal == SIGABRT;
    if (!(tasks->starting || tasks->managed) || !handles(tasks, id, signal))
        return true;
    tasks->managed |= signal == SIGSEGV;
    return false;
}

static void handle_event(struct tasks *tasks, struct task task, int event) {
    unsigned long message = 0;
    struct port destination;
    if (event <= PTRACE_EVENT_EXEC)
        trace(PTRACE_GETEVENTMSG, task.id, (uintptr_t)&message);
    pid_t other = (pid_t)message;
    switch (event) {
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        /* It may have come and gone already. */
        if (waitid(P_PID, (id_t)other, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) ==
                0 &&
            enrol(tasks, other)->process == other)
            gauge_forked(tasks->gauge, task.process, other);
        break;
    case PTRACE_EVENT_EXEC:
        if (other != task.id)
            dismiss(tasks, other); /* the thread has taken its leader's id */
        enrol(tasks, task.id)->has_new_code = true;
        gauge_executed(tasks->gauge, task.id);
        break;
    case PTRACE_EVENT_EXIT:
        gauge_exiting(tasks->gauge, task.id, task.process);
        break;
    case PTRACE_EVENT_SECCOMP:
        if (calls_examine(task.id, task.process, &tasks->rng, &destination))
            tasks->on_call(tasks->owner, &destination);
        break;
    default:
        if (task.hurried)
            calls_end_rest(task.id);
    }
}

static bool take_entry_trap(struct tasks *tasks, pid_t id) {
    if (!origin_take_trap(&tasks->origin, id, tasks->list.len == 1))
        return false;
    if (tasks->origin.held) {
        dismiss(tasks, id);
        tasks->rng_at_origin = tasks->rng;
        fork_from_origin(tasks);
    } else {
        trace(PTRACE_CONT, id, 0);
    }
    return true;
}

static void handle_stop(struct tasks *tasks, pid_t id, int status) {
    int event = status >> 16, signal = WSTOPSIG(status);
    if (!event && signal == SIGTRAP && take_entry_trap(tasks, id))
        return;
    struct task *listed = enrol(tasks, id), task = *listed;
    listed->stops++;
    listed->hurried = false;
    if (event)
        handle_event(tasks, task, event);
    if (event || (signal == SIGTRAP && gauge_take_trap(tasks->gauge, id, task.process))) {
        trace(PTRACE_CONT, id, 0);
    } else if (!is_fatal(tasks, id, signal)) {
        trace(PTRACE_CONT, id, (uintptr_t)signal);
    } else if (!tasks->stricken) {
        tasks->stricken = id;
        tasks->fatal_signal = signal;
    }
}

bool tasks_tend(struct tasks *tasks) {
    int status, events = 0;
    for (pid_t id; events < EVENTS_AT_A_TIME && (id = waitpid(-1, &status, WNOHANG | __WALL));
         events++) {
        if (id < 0) {
            while (tasks->list.len)
                dismiss(tasks, tasks->list.items[0].id);
            break;
        }
        if (id == tasks->origin.held) /* only SIGKILL moves it */
            origin_give_up(&tasks->origin);
        else if (WIFSTOPPED(status))
            handle_stop(tasks, id, status);
        else
            dismiss(tasks, id);
        if (id == tasks->first && !WIFSTOPPED(status))
            tasks->wait_status = status;
    }
    return events;
}

void tasks_mark(struct tasks *tasks) {
    VEC_EACH (task, &tasks->list) {
        task->step_ns = task->stops = 0;
        task->hurries = task->rest == REST_DOZES ? 0 : HURRIES_PER_STEP;
        task->ticks = task->rest == REST_LINGERS;
    }
}

/* What is mapped and never touched costs nothing. Shared memory shows in each process that has
 * touched it, and counts once. */
uint64_t tasks_weigh(struct tasks *tasks) {
    uint64_t private_kb = 0;
    uint64_t shared_kb = 0;
    VEC_EACH (task, &tasks->list) {
        if (task->id != task->process)
            continue;
        const char *status = proc_read(&tasks->text, task->id, "status");
        uint64_t code_kb = code_kb_of(status);
        task->has_new_code |= code_kb != task->code_kb;
        task->code_kb = code_kb;
        private_kb += proc_number(status, "\nRssAnon:");
        shared_kb = MAX(shared_kb, proc_number(status, "\nRssShmem:"));
    }
    return (private_kb + shared_kb) << 10;
}

struct activity tasks_look(struct tasks *tasks) {
    struct activity activity = {0};
    VEC_EACH (task, &tasks->list) {
        activity.awake = activity.awake || proc_is_awake(&tasks->text, task->id);
        uint64_t spent_ns = MAX(proc_spent_ns(&tasks->text, task->id), task->spent_ns);
        activity.busy |= activity.awake || spent_ns != task->spent_ns;
        task->step_ns += spent_ns - task->spent_ns;
        task->spent_ns = spent_ns;
        uint64_t own_ns = task->step_ns - MIN(task->step_ns, (uint64_t)task->stops * STOP_NS);
        if (own_ns >= activity.most_ns) {
            activity.most_ns = own_ns;
            activity.busiest = task->id;
        }
    }
    return activity;
}

static bool is_to_be_hurried(const struct task *task, bool unanswered) {
    if (task->rest == REST_LINGERS)
        return unanswered && !task->ticks && task->hurries;
    return task->rest == REST_DOZES && (task->hurries || (unanswered && !task->stops));
}

bool tasks_hurry(struct tasks *tasks, bool unanswered) {
    bool any = false;
    VEC_EACH (task, &tasks->list) {
        if (task->step_ns)
            task->rest = calls_rest(&tasks->text, task->id);
        any |= task->step_ns && task->rest == REST_OVER;
        if (!is_to_be_hurried(task, unanswered))
            continue;
        task->hurries -= task->hurries > 0;
        task->hurried = trace(PTRACE_INTERRUPT, task->id, 0) == 0;
        any |= task->hurried;
    }
    return any;
}

/* A page that cannot be read, as in the guard below a stack that has run out, comes as zeros. */
static void copy_stack(pid_t id, uint64_t from, uint8_t *into) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", id);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    memset(into, 0, AGENT_MAX_STACK);
    for (size_t at = 0, len; memory >= 0 && at < AGENT_MAX_STACK; at += len) {
        len = MIN(PAGE - (from + at) % PAGE, AGENT_MAX_STACK - at);
        (void)!pread(memory, into + at, len, (off_t)(from + at));
    }
    if (memory >= 0)
        close(memory);
}

void tasks_examine(struct tasks *tasks, pid_t id, struct agent_report *report, struct buf *out) {
    siginfo_t info = {0};
    if (id == tasks->stricken)
        trace(PTRACE_GETSIGINFO, id, (uintptr_t)&info);
    else if (trace(PTRACE_INTERRUPT, id, 0) == 0)
        TEMP_FAILURE_RETRY(waitpid(id, NULL, __WALL));
    report->signal = info.si_signo;
    report->fault_address = info.si_code > 0 ? (uintptr_t)info.si_addr : 0;

    struct user_regs_struct r;
    if (trace(PTRACE_GETREGS, id, (uintptr_t)&r) != 0)
        return;
    const uint64_t by_dwarf_number[CRASH_REGISTERS] = {
        r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
        r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip,
    };
    memcpy(report->registers, by_dwarf_number, sizeof report->registers);
    copy_stack(id, r.rsp, buf_extend(out, AGENT_MAX_STACK));
    report->stack_len = AGENT_MAX_STACK;
    proc_read(&tasks->text, id, "maps");
    buf_add(out, buf_view(&tasks->text));
    report->maps_len = (uint32_t)tasks->text.len;
}
