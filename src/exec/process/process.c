#include "exec/process/process.h"

#include "base/clock.h"
#include "base/text.h"
#include "binary/layout.h"
#include "exec/process/helpers.h"
#include "exec/process/proc.h"
#include "exec/process/supervisor.h"
#include "exec/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_PIPE_BYTES = 1 << 20, OUTPUT_LINES = 12, OUTPUT_BYTES = 1500 };
enum { MAX_LISTED_PROCESSES = 4096 };

struct process {
    char *program;
    pid_t supervisor;
    int control;
    int startup;
    int output;
    int output_lock;
    struct buf kept_output;
    struct process_status status;
};

static void close_if_open(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static bool open_pipe(int *reader, int *writer) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *reader = ends[0];
    *writer = ends[1];
    return true;
}

static bool open_channels(struct process *process, struct supervisor_fds *far) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    process->control = ends[0];
    far->control = ends[1];
    if (!open_pipe(&process->startup, &far->startup) || !open_pipe(&process->output, &far->output))
        return false;
    if ((process->output_lock = memfd_create("backtalk-output-lock", MFD_CLOEXEC)) < 0)
        return false;
    far->output_tap = process->output;
    far->tap_lock = process->output_lock;
    fcntl(process->output, F_SETPIPE_SZ, OUTPUT_PIPE_BYTES); /* a smaller one will do */
    fchmod(far->output, 0622); /* for servers that change user and then open /dev/stderr */
    return fcntl(process->output, F_SETFL, O_NONBLOCK) == 0;
}

/* With signals blocked, so that none of our handlers ever runs in the child. */
static pid_t fork_supervisor(const struct process_config *config, const struct supervisor_fds *far,
                             struct error *err) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = config->sandbox ? sandbox_fork(err) : fork();
    if (pid == 0)
        supervisor_run(config, far);
    if (pid < 0 && !config->sandbox)
        error_set(err, ERROR_MACHINE, "cannot start a process: %m");
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static bool await_exec(struct process *process, struct error *err) {
    send(process->control, "", 1, MSG_NOSIGNAL);
    struct error failure = {0};
    size_t have = 0;
    while (have < sizeof failure) {
        ssize_t got = TEMP_FAILURE_RETRY(
            read(process->startup, (char *)&failure + have, sizeof failure - have));
        if (got <= 0)
            break;
        have += (size_t)got;
    }
    close_if_open(&process->startup);
    if (have)
        *err = failure;
    return !have;
}

static bool launch(struct process *process, const struct process_config *config,
                   struct error *err) {
    struct supervisor_fds far = {-1, -1, -1, -1, -1};
    if (open_channels(process, &far))
        process->supervisor = fork_supervisor(config, &far, err);
    else
        error_set(err, ERROR_MACHINE, "cannot open channels to the target: %m");
    close_if_open(&far.control);
    close_if_open(&far.startup);
    close_if_open(&far.output);
    return process->supervisor > 0 &&
           (!config->sandbox || sandbox_map_ids(process->supervisor, err)) &&
           await_exec(process, err);
}

/* Takes no more than a pipeful, so that a target that floods us cannot keep us here. */
static void receive_output(struct process *process) {
    struct buf *kept = &process->kept_output;
    TEMP_FAILURE_RETRY(lockf(process->output_lock, F_LOCK, 0));
    for (size_t total = 0; total <= OUTPUT_PIPE_BYTES;) {
        buf_reserve(kept, OUTPUT_KEPT_BYTES);
        ssize_t got = read(process->output, kept->data + kept->len, OUTPUT_KEPT_BYTES);
        if (got <= 0)
            break;
        total += (size_t)got;
        kept->len += (size_t)got;
        if (kept->len > (size_t)2 * OUTPUT_KEPT_BYTES)
            buf_splice(kept, 0, kept->len - OUTPUT_KEPT_BYTES, 0);
    }
    lockf(process->output_lock, F_ULOCK, 0);
}

struct process *process_start(const struct process_config *config, struct error *err) {
    char *cwd = realpath(config->cwd ? config->cwd : ".", NULL);
    if (!cwd) {
        error_set(err, config->cwd ? ERROR_INPUT : ERROR_MACHINE, "cannot enter %s: %m",
                  config->cwd ? config->cwd : "the current folder");
        error_add(err, "Give the target another folder with --cwd.");
        return NULL;
    }
    struct process_config resolved = *config;
    resolved.cwd = cwd;

    struct process *process = NEW(struct process);
    process->program = xstrdup(config->program);
    process->control = process->startup = process->output = process->output_lock = -1;
    if (!launch(process, &resolved, err)) {
        if (config->helpers && *config->helpers && process->output >= 0) {
            receive_output(process);
            if (process->kept_output.len)
                process_add_output(process, err);
        }
        process_free(process);
        process = NULL;
    }
    free(cwd);
    return process;
}

static void receive_status(struct process *process) {
    struct process_status *status = &process->status;
    while (!status->all_ended) {
        ssize_t got = recv(process->control, status, sizeof *status, MSG_DONTWAIT);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (got > 0)
            continue;
        /* Someone has killed the supervisor, and the target with it. */
        if (!status->first_ended)
            status->wait_status = W_EXITCODE(0, SIGKILL);
        status->first_ended = status->all_ended = true;
    }
}

struct process_status process_poll(struct process *process) {
    receive_status(process); /* first, so that the output of a process that has ended is whole */
    receive_output(process);
    return process->status;
}

struct view process_output(const struct process *process) {
    struct view kept = buf_view(&process->kept_output);
    return view_slice(kept, kept.len - MIN(kept.len, (size_t)OUTPUT_KEPT_BYTES), SIZE_MAX);
}

void process_forget_output(struct process *process) {
    receive_output(process);
    process->kept_output.len = 0;
}

/* Their parent is the supervisor's first child. */
void process_await_helpers(struct process *process, uint32_t longest_ms) {
    struct helpers_watch watch = {0};
    pid_t parent = (pid_t)proc_number(proc_read(&watch.text, process->supervisor, "children"), "");
    for (uint64_t end_ms = clock_now_ms() + longest_ms;
         helpers_busy(parent, &watch) && clock_now_ms() < end_ms;)
        sched_yield();
    buf_free(&watch.text);
}

bool process_is_awake(const struct process *process) {
    return helpers_awake(process->supervisor);
}

static bool runs_our_program(pid_t process) {
    char *path = xprintf("/proc/%d/exe", process);
    struct stat ours, theirs;
    bool same = stat("/proc/self/exe", &ours) == 0 && stat(path, &theirs) == 0 &&
                ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    free(path);
    return same;
}

static void add_modules_of(pid_t process, struct buf *text, struct strings *paths) {
    struct layout layout = {0};
    proc_read(text, process, "maps");
    layout_parse(&layout, buf_view(text));
    VEC_EACH (module, &layout.modules)
        if (!strings_contain(paths, module->path))
            strings_add(paths, module->path);
    layout_free(&layout);
}

/* Helpers and Backtalk's own processes are left out. */
static pid_list list_members(const struct process *process, struct buf *text) {
    pid_list family = {0}, members = {0};
    proc_add_children(text, process->supervisor, &family);
    for (size_t i = 0; i < family.len && i < MAX_LISTED_PROCESSES; i++) {
        pid_t member = family.items[i];
        if (strcmp(proc_read(text, member, "comm"), HELPERS_PARENT_NAME "\n") == 0)
            continue;
        if (!runs_our_program(member))
            VEC_PUSH(&members, member);
        struct strings threads = proc_list(member, "task");
        VEC_EACH (name, &threads)
            proc_add_children(text, (pid_t)strtol(*name, NULL, 10), &family);
        strings_free(&threads);
    }
    VEC_FREE(&family);
    return members;
}

void process_list_modules(const struct process *process, struct strings *paths) {
    if (!strings_contain(paths, process->program))
        strings_add(paths, process->program);
    struct buf text = {0};
    pid_list members = list_members(process, &text);
    VEC_EACH (member, &members) {
        /* A first thread that has exited shows no maps, so the last one is asked too. */
        struct strings threads = proc_list(*member, "task");
        for (size_t i = 0; i < threads.len; i++)
            if (i == 0 || i == threads.len - 1)
                add_modules_of((pid_t)strtol(threads.items[i], NULL, 10), &text, paths);
        strings_free(&threads);
    }
    VEC_FREE(&members);
    buf_free(&text);
}

size_t process_count_descriptors(const struct process *process) {
    struct buf text = {0};
    pid_list members = list_members(process, &text);
    size_t count = 0;
    VEC_EACH (member, &members) {
        struct strings names = proc_list(*member, "fd");
        count += names.len;
        strings_free(&names);
    }
    VEC_FREE(&members);
    buf_free(&text);
    return count;
}

void process_free(struct process *process) {
    if (!process)
        return;
    if (process->supervisor > 0) {
        shutdown(process->control, SHUT_RDWR);
        TEMP_FAILURE_RETRY(waitpid(process->supervisor, NULL, 0));
    }
    close_if_open(&process->control);
    close_if_open(&process->startup);
    close_if_open(&process->output);
    close_if_open(&process->output_lock);
    buf_free(&process->kept_output);
    free(process->program);
    free(process);
}

bool process_add_output(const struct process *process, struct error *err) {
    struct view tail = text_tail(process_output(process), OUTPUT_LINES);
    tail = view_slice(tail, tail.len - MIN(tail.len, (size_t)OUTPUT_BYTES), SIZE_MAX);
    if (!tail.len)
        return error_add(err, "It printed nothing.");
    error_add(err, "Its last output:");
    struct buf text = {0};
    for (struct view line; text_next_line(&tail, &line); text.len = 0) {
        text_escape(&text, line);
        error_add(err, "  %s", buf_text(&text));
    }
    buf_free(&text);
    return false;
}
