#include "exec/live_tasks.h"

#include "base/file.h"
#include "exec/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TASKS = 4096, PAGE = 4096, EVENTS_AT_A_TIME = 256 };

static long trace(enum __ptrace_request request, pid_t id, uintptr_t data) {
    return ptrace(request, id, NULL, data);
}

static const char *read_proc(struct tasks *tasks, pid_t id, const char *name) {
    static struct error ignored;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id, id, name);
    if (!file_read(path, AGENT_MAX_MAPS, &tasks->text, &ignored))
        tasks->text.len = 0;
    return buf_text(&tasks->text);
}

static uint64_t number_after(const char *text, const char *label) {
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static size_t index_of(const struct tasks *tasks, pid_t id) {
    size_t index = 0;
    while (index < tasks->list.len && tasks->list.items[index].id != id)
        index++;
    return index;
}

static void enrol(struct tasks *tasks, pid_t id) {
    if (index_of(tasks, id) < tasks->list.len)
        return;
    pid_t process = (pid_t)number_after(read_proc(tasks, id, "status"), "\nTgid:");
    if (tasks->list.len < MAX_TASKS)
        VEC_PUSH(&tasks->list, (struct task){.id = id, .process = process});
    else
        kill(id, SIGKILL);
}

static void dismiss(struct tasks *tasks, pid_t id) {
    size_t index = index_of(tasks, id);
    if (index < tasks->list.len)
        VEC_REMOVE(&tasks->list, index);
}

/* Only a dumpable child can be traced, and exec makes it so anyway. We hold the fuzzer's memory,
 * and close ourselves off again before any of the target's code runs. */
static pid_t fork_traceable(void) {
    prctl(PR_SET_DUMPABLE, 1);
    pid_t pid = fork();
    if (pid != 0)
        prctl(PR_SET_DUMPABLE, 0);
    return pid;
}

bool tasks_start(struct tasks *tasks, const struct process_config *config) {
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0 || (tasks->first = fork_traceable()) < 0)
        return false;
    if (tasks->first == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) == 1)
            execve(config->program, config->argv, config->envp);
        fprintf(stderr, "cannot run %s: %m\n", config->program);
        _exit(127);
    }
    if (trace(PTRACE_SEIZE, tasks->first,
              PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
                  PTRACE_O_EXITKILL) != 0)
        return false;
    enrol(tasks, tasks->first);
    bool opened = write(gate[1], "", 1) == 1;
    close(gate[0]);
    close(gate[1]);
    return opened;
}

static bool is_fatal(int signal) {
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

static void handle_stop(struct tasks *tasks, pid_t id, int status) {
    int event = status >> 16, signal = WSTOPSIG(status);
    unsigned long other = 0;
    enrol(tasks, id);
    if (event && event != PTRACE_EVENT_STOP)
        trace(PTRACE_GETEVENTMSG, id, (uintptr_t)&other);
    if (event == PTRACE_EVENT_EXEC && (pid_t)other != id)
        dismiss(tasks, (pid_t)other); /* the thread has taken its leader's id */
    else if (other)
        enrol(tasks, (pid_t)other);

    if (event || !is_fatal(signal))
        trace(PTRACE_CONT, id, event ? 0 : (uintptr_t)signal);
    else if (!tasks->stricken)
        tasks->stricken = id;
}

void tasks_tend(struct tasks *tasks) {
    int status;
    pid_t id;
    for (int i = 0; i < EVENTS_AT_A_TIME && (id = waitpid(-1, &status, WNOHANG | __WALL)); i++) {
        if (id < 0) {
            tasks->list.len = 0;
            return;
        }
        if (WIFSTOPPED(status))
            handle_stop(tasks, id, status);
        else
            dismiss(tasks, id);
        if (id == tasks->first && !WIFSTOPPED(status))
            tasks->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}

void tasks_mark(struct tasks *tasks) {
    VEC_EACH (task, &tasks->list)
        task->step_ns = 0;
}

/* A sanitizer's shadow is mapped from the start and stays mostly untouched, so it is left out. */
static uint64_t memory_of(const char *status) {
    enum { SHADOW_KB = 1 << 30 };
    uint64_t mapped_kb = number_after(status, "\nVmData:");
    return (mapped_kb < SHADOW_KB ? mapped_kb : number_after(status, "\nRssAnon:")) << 10;
}

struct activity tasks_look(struct tasks *tasks) {
    struct activity activity = {0};
    VEC_EACH (task, &tasks->list) {
        const char *status = read_proc(tasks, task->id, "status");
        const char *state = strstr(status, "\nState:\t");
        activity.busy |= state && !strchr("SZ", state[strlen("\nState:\t")]);
        if (task->id == task->process)
            activity.bytes += memory_of(status);

        uint64_t spent_ns =
            MAX(number_after(read_proc(tasks, task->id, "schedstat"), ""), task->spent_ns);
        activity.busy |= spent_ns != task->spent_ns;
        task->step_ns += spent_ns - task->spent_ns;
        task->spent_ns = spent_ns;
        if (task->step_ns >= activity.most_ns) {
            activity.most_ns = task->step_ns;
            activity.busiest = task->id;
        }
    }
    return activity;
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
    read_proc(tasks, id, "maps");
    buf_add(out, buf_view(&tasks->text));
    report->maps_len = (uint32_t)tasks->text.len;
}
