#include "triage/debugger.h"

#include "base/file.h"
#include "base/folder.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_STATUS_BYTES = 1 << 16, MAX_GENERATIONS = 256, LOOK_EVERY_US = 5000 };

struct gdb_session {
    const struct examination *seen;
    pid_t gdb; /* the process that runs it, or 0 */
    struct error *err;
};

/* The last number on a line of /proc/PID/status, or 0. */
static pid_t status_of(pid_t pid, const char *label) {
    char *path = xprintf("/proc/%d/status", pid);
    struct buf text = {0};
    long number = 0;
    char *at = file_read(path, MAX_STATUS_BYTES, &text, &(struct error){0})
                   ? strstr(buf_text(&text), label)
                   : NULL;
    for (at = at ? at + strlen(label) : NULL; at && *at == '\t';)
        number = strtol(at, &at, 10);
    buf_free(&text);
    free(path);
    return (pid_t)number;
}

static bool descends_from_us(pid_t pid) {
    for (int i = 0; i < MAX_GENERATIONS && pid > 1 && pid != getpid(); i++)
        pid = status_of(pid, "\nPPid:");
    return pid == getpid();
}

/* Our number for the descendant that has this one in its own namespace, or 0. */
static pid_t translate(pid_t inner) {
    struct strings names = {0};
    pid_t found = 0;
    (void)!folder_list("/proc", &names, &(struct error){0});
    VEC_EACH (name, &names) {
        pid_t pid = (pid_t)strtol(*name, NULL, 10);
        if (pid > 0 && pid != getpid() && status_of(pid, "\nNSpid:") == inner &&
            descends_from_us(pid))
            found = pid;
    }
    strings_free(&names);
    return found;
}

/* The name comes from the target's file, and gdb has commands that run programs. */
static bool is_plain_name(const char *name) {
    return name && !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                      "0123456789_:")];
}

/* A real signal stops gdb by itself. The runtime sees all other faults from deep inside its own
 * code, and gdb then winds the registers back to where the target stood. */
static void write_script(const struct bug *bug, struct buf *script) {
    static const char *const registers[CRASH_REGISTERS] = {
        "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
        "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip",
    };
    buf_add_text(script, "set language c\n"
                         "handle SIGSYS SIGPROF SIG63 nostop noprint pass\n"
                         "set $hook = (unsigned long)&backtalk_at_fault\n"
                         "tbreak *$hook\n"
                         "commands\nsilent\nend\n"
                         "continue\n"
                         "if (unsigned long)$rip == $hook\n"
                         "set $saved = (unsigned long *)$rdi\n");
    for (size_t i = 0; i < CRASH_REGISTERS; i++)
        buf_printf(script, "set $%s = $saved[%zu]\n", registers[i], i);
    buf_add_text(script, "end\nset language auto\n");
    const struct stack *stack = &bug->stack;
    if (bug->top < stack->len && is_plain_name(stack->frames[bug->top].function))
        buf_printf(script, "while !$_caller_is(\"%s\", 0)\nup-silently\nend\nframe\n",
                   stack->frames[bug->top].function);
    else
        buf_add_text(script, "backtrace 10\n");
}

/* In a process of its own, which ends the target after gdb: we are waiting for its result. */
static NORETURN void run_gdb(pid_t pid, const struct bug *bug) {
    struct buf text = {0};
    write_script(bug, &text);
    int script = memfd_create("backtalk.gdb", 0), target = pidfd_open(pid, 0);
    char *argv[] = {"gdb",  "-q",
                    "-iex", "set sysroot /",
                    "-iex", "set pagination off",
                    "-iex", "set confirm off",
                    "-p",   xprintf("%d", pid),
                    "-x",   xprintf("/proc/self/fd/%d", script),
                    NULL};
    pid_t gdb;
    if (!file_write_all(script, buf_view(&text)) ||
        posix_spawnp(&gdb, "gdb", NULL, NULL, argv, environ) != 0)
        _exit(1);
    TEMP_FAILURE_RETRY(waitpid(gdb, NULL, 0));
    pidfd_send_signal(target, SIGKILL, NULL, 0);
    _exit(0);
}

static void leave_to_gdb(int signal) {
    (void)signal;
}

static void attach(struct gdb_session *session, pid_t pid) {
    signal(SIGINT, leave_to_gdb); /* unlike SIG_IGN, gdb does not inherit it */
    session->gdb = fork();
    if (session->gdb == 0)
        run_gdb(pid, &session->seen->bug);
    while (status_of(pid, "\nTracerPid:") == 0) {
        if (session->gdb < 0 || waitpid(session->gdb, NULL, WNOHANG) != 0) {
            session->gdb = 0;
            error_set(session->err, ERROR_MACHINE,
                      "gdb did not attach to the target\n"
                      "Check that it is installed, and that this machine permits ptrace.");
            return;
        }
        usleep(LOOK_EVERY_US);
    }
}

static void before_step(void *context, struct executor *executor, size_t step) {
    struct gdb_session *session = context;
    if (step + 1 != session->seen->recording.talk.steps.len)
        return;
    /* Before the first step there is no process yet in which the case runs. */
    const struct step nothing = {.kind = STEP_WAIT, .connection = 1};
    if (step == 0 &&
        !executor_run_one(executor, &nothing, 1, case_with(CASE_CONTINUES), session->err))
        return;
    struct executor_stats stats = {0};
    executor_stats(executor, &stats);
    pid_t pid = stats.clone_pid > 0 ? translate(stats.clone_pid) : 0;
    if (pid)
        attach(session, pid);
    else
        error_set(session->err, ERROR_MACHINE,
                  "cannot find a process for gdb to attach to\n--gdb needs --executor fork.");
}

bool debugger_play(struct player *player, const struct examination *seen, struct error *err) {
    struct gdb_session session = {.seen = seen, .err = err};
    struct step_watcher watcher = {.before = before_step, .owner = &session};
    struct play_options options = {.patient = seen->recording.result.outcome != OUTCOME_HUNG,
                                   .watcher = &watcher};
    struct recording recording = {0};
    bool ok = player_play(player, &seen->recording.talk, options, &recording, err);
    if (session.gdb)
        TEMP_FAILURE_RETRY(waitpid(session.gdb, NULL, 0));
    signal(SIGINT, SIG_DFL);
    recording_free(&recording);
    return ok && !err->kind;
}
