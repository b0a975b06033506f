#include "exec/process/supervisor.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/vec.h"
#include "exec/process/helpers.h"
#include "exec/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The longest that a target waits on a full pipe. A timer spares us a wake-up for every write. */
enum { OUTPUT_CHECK_MS = 10 };

static NORETURN void fail(int startup, const struct error *err) {
    _exit(file_write_all(startup, view_of(err, sizeof *err)) ? 1 : 2);
}

static bool close_inherited(const struct process_config *config, const struct supervisor_fds *fds,
                            struct error *err) {
    struct strings names = {0};
    bool ok = folder_list("/proc/self/fd", &names, err);
    VEC_EACH (name, &names) {
        int fd = (int)strtol(*name, NULL, 10);
        if (fd != config->pass_fd && fd != fds->control && fd != fds->startup &&
            fd != fds->output && fd != fds->output_tap && fd != fds->tap_lock)
            close(fd);
    }
    strings_free(&names);
    return ok;
}

/* A copy that is closed on exec, and out of the way of the numbers that the target gets. */
static int set_aside(int fd, const struct process_config *config) {
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return copy >= 0 && copy == config->pass_fd_as ? fcntl(fd, F_DUPFD_CLOEXEC, copy) : copy;
}

static bool place_descriptors(const struct process_config *config, int input, int output) {
    input = set_aside(input, config);
    int passed = config->pass_fd < 0 ? -1 : set_aside(config->pass_fd, config);
    output = set_aside(output, config);
    if (config->pass_fd >= 0)
        close(config->pass_fd);
    return dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
           dup2(output, STDERR_FILENO) >= 0 &&
           (config->pass_fd < 0 || dup2(passed, config->pass_fd_as) >= 0);
}

static void reset_signals(void) {
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void forbid_core_dumps(void) {
    /* A core_pattern that is a pipe heeds no limit but 1, which is also too small for a file. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) != 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

static void explain_exec_failure(const struct process_config *config, struct error *err) {
    int cause = errno;
    error_set(err, ERROR_MACHINE, "cannot run %s: %m", config->program);
    if (cause == ENOENT && access(config->program, F_OK) == 0)
        error_add(err, "The file is there, but the interpreter or loader that it names is not.");
    else if (cause == ENOEXEC)
        error_add(err, "It must be a program for this machine, or a script that starts with #!.");
    else if (cause == EACCES)
        error_add(err, "Check that it is a file which you may execute.");
}

/* It keeps the far ends, and closes all else that an exec would have. */
static void run_launcher(const struct process_config *given, struct far_ends far_ends) {
    struct process_config config = *given;
    config.far_ends = far_ends;
    int last = MAX(far_ends.network, far_ends.serial);
    int fd = MAX(config.pass_fd_as, STDERR_FILENO) + 1;
    for (; fd <= last; fd++)
        if (fd != far_ends.network && fd != far_ends.serial)
            close(fd);
    closefrom(fd);
    config.launcher(&config, config.launcher_context);
}

static NORETURN void become_target(const struct process_config *config,
                                   const struct supervisor_fds *fds, int input) {
    int startup = set_aside(fds->startup, config);
    struct far_ends far_ends = {set_aside(config->far_ends.network, config),
                                set_aside(config->far_ends.serial, config)};
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    personality(ADDR_NO_RANDOMIZE); /* seccomp profiles may refuse */
    forbid_core_dumps();
    reset_signals();

    struct error err = {0};
    if (!place_descriptors(config, input, fds->output)) {
        error_set(&err, ERROR_MACHINE, "cannot give the target its descriptors: %m");
        error_add(&err, "Raise the limit on open files with `ulimit -n`.");
    } else if (chdir(config->cwd) != 0) {
        error_set(&err, ERROR_MACHINE, "cannot enter %s%s: %m", config->cwd,
                  config->sandbox ? " in the sandbox" : "");
        error_add(&err, "Give the target another folder with --cwd.");
    } else if (config->launcher) {
        run_launcher(config, far_ends);
    } else {
        execve(config->program, config->argv, config->envp);
        explain_exec_failure(config, &err);
    }
    fail(startup, &err);
}

/* We hold the other end of an input that is to stay open. */
static pid_t fork_target(const struct process_config *config, const struct supervisor_fds *fds) {
    int input[2];
    bool has_input = config->holds_input
                         ? pipe2(input, O_CLOEXEC) == 0
                         : (input[0] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0;
    pid_t first = has_input ? fork() : -1;
    if (first == 0)
        become_target(config, fds, input[0]);
    return first;
}

static int bytes_in_pipe(int fd) {
    int held = 0;
    return ioctl(fd, FIONREAD, &held) == 0 ? held : 0;
}

/* Leaves the newest bytes in the pipe, for the fuzzer to read whenever it likes. If it could read
 * between the counting and the dropping, the newest bytes would be those dropped. */
static void trim_output(int tap, int lock) {
    int kept = MIN((int)OUTPUT_KEPT_BYTES, fcntl(tap, F_GETPIPE_SZ) / 4);
    if (bytes_in_pipe(tap) < 2 * kept || lockf(lock, F_TLOCK, 0) != 0)
        return;
    char dropped[16 << 10];
    int surplus = bytes_in_pipe(tap) - kept;
    for (ssize_t got = 1; surplus > 0 && got > 0; surplus -= (int)got)
        got = read(tap, dropped, MIN(sizeof dropped, (size_t)surplus));
    lockf(lock, F_ULOCK, 0);
}

/* Returns whether the status has changed. The helpers' parent does not show here. */
static bool reap(pid_t first, struct process_status *status) {
    bool changed = false;
    int wait_status;
    pid_t pid;
    while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0) {
        if (pid == first && !status->first_ended && !WIFSTOPPED(wait_status)) {
            status->first_ended = changed = true;
            status->wait_status = wait_status;
        }
    }
    status->all_ended = pid < 0;
    return changed || status->all_ended;
}

/* Returns when no process is left, or the fuzzer has hung up. */
static void watch(pid_t first, const struct supervisor_fds *fds) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int deaths = signalfd(-1, &child, SFD_NONBLOCK);
    struct pollfd events[] = {{.fd = fds->control, .events = POLLIN},
                              {.fd = deaths, .events = POLLIN}};
    struct process_status status = {0};
    while (!status.all_ended && !events[0].revents) {
        poll(events, COUNT_OF(events), OUTPUT_CHECK_MS);
        struct signalfd_siginfo death;
        while (read(deaths, &death, sizeof death) > 0)
            continue;
        trim_output(fds->output_tap, fds->tap_lock);
        if (reap(first, &status))
            send(fds->control, &status, sizeof status, MSG_NOSIGNAL);
    }
}

static size_t kill_children(void) {
    struct strings names = {0};
    struct error ignored;
    size_t killed = 0;
    if (folder_list("/proc", &names, &ignored)) {
        VEC_EACH (name, &names) {
            pid_t pid = (pid_t)strtol(*name, NULL, 10);
            siginfo_t info;
            if (pid > 0 &&
                waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
                killed += kill(pid, SIGKILL) == 0;
        }
    }
    strings_free(&names);
    return killed;
}

/* Only a child's pid cannot be reused under us, so this goes by generations: orphans become ours.
 */
static void kill_descendants(void) {
    for (size_t killed; (killed = kill_children());)
        while (killed--)
            waitpid(-1, NULL, __WALL);
}

void supervisor_run(const struct process_config *config, const struct supervisor_fds *fds) {
    setsid(); /* a signal to the fuzzer's group must leave us to clean up */
    prctl(PR_SET_NAME, "bt-supervisor");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);

    struct error err = {0};
    if (!close_inherited(config, fds, &err))
        fail(fds->startup, &err);
    char begin;
    if (recv(fds->control, &begin, 1, 0) != 1)
        _exit(1);
    struct process_config helped = *config;
    helped.far_ends = (struct far_ends){-1, -1};
    if (config->sandbox && !sandbox_enter(config, &helped.far_ends, &err))
        fail(fds->startup, &err);
    if (config->helpers && *config->helpers &&
        (helped.helpers_parent = helpers_start(config, fds->output, &err)) < 0) {
        if (!config->sandbox)
            kill_descendants();
        fail(fds->startup, &err);
    }
    pid_t first = fork_target(&helped, fds);
    if (first < 0) {
        error_set(&err, ERROR_MACHINE, "cannot start a process: %m");
        fail(fds->startup, &err);
    }
    close(fds->startup);
    close(fds->output);
    close(config->pass_fd);

    watch(first, fds);
    if (!config->sandbox) /* there, the end of pid 1 is the end of all */
        kill_descendants();
    _exit(0);
}
