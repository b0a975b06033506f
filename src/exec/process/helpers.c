#include "exec/process/helpers.h"

#include "base/clock.h"
#include "base/vec.h"
#include "exec/process/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A helper is ready once it rests with a socket open, or has ended well. One that rests without a
 * socket may only be sleeping on its way there. */
enum { START_MS = 30000, REST_WITHOUT_SOCKET_MS = 3000, LOOK_EVERY_US = 2000, MAX_DEPTH = 32 };

struct helpers_census {
    struct buf *text;
    bool seeks_sockets;
    bool awake;
    size_t processes;
    size_t sockets;
    uint64_t spent_ns;
};

static size_t count_sockets(pid_t process) {
    struct strings names = proc_list(process, "fd");
    size_t count = 0;
    VEC_EACH (name, &names) {
        char *path = xprintf("/proc/%d/fd/%s", process, *name);
        struct stat status;
        count += stat(path, &status) == 0 && S_ISSOCK(status.st_mode);
        free(path);
    }
    strings_free(&names);
    return count;
}

static void visit(struct helpers_census *census, pid_t process, int depth) {
    struct strings threads = proc_list(process, "task");
    census->processes += depth && *proc_read(census->text, process, "cmdline"); /* or a zombie */
    if (depth && census->seeks_sockets)
        census->sockets += count_sockets(process);
    VEC_EACH (name, &threads) {
        pid_t thread = (pid_t)strtol(*name, NULL, 10);
        census->awake |= proc_is_awake(census->text, thread);
        census->spent_ns += proc_spent_ns(census->text, thread);
        pid_list children = {0};
        if (depth < MAX_DEPTH)
            proc_add_children(census->text, thread, &children);
        VEC_EACH (child, &children)
            visit(census, *child, depth + 1);
        VEC_FREE(&children);
    }
    strings_free(&threads);
}

static bool look(pid_t parent, struct helpers_watch *watch, struct helpers_census *census) {
    census->text = &watch->text;
    visit(census, parent, 0);
    bool busy = census->awake || census->spent_ns != watch->spent_ns;
    watch->spent_ns = census->spent_ns;
    return busy;
}

bool helpers_busy(pid_t parent, struct helpers_watch *watch) {
    return parent > 0 && look(parent, watch, &(struct helpers_census){0});
}

bool helpers_awake(pid_t parent) {
    struct helpers_watch watch = {0};
    struct helpers_census census = {0};
    look(parent, &watch, &census);
    buf_free(&watch.text);
    return census.awake;
}

bool helpers_run(pid_t parent) {
    struct helpers_watch watch = {0};
    struct helpers_census census = {0};
    if (parent > 0)
        look(parent, &watch, &census);
    buf_free(&watch.text);
    return census.processes;
}

static NORETURN void become_helper(const struct process_config *config, const char *command) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    if (chdir(config->cwd) == 0)
        execle("/bin/sh", "sh", "-c", command, NULL, config->helper_envp);
    perror("cannot run /bin/sh");
    _exit(127);
}

/* Starts a helper for each byte that comes on the line. Answers with a zero once it runs, and with
 * its wait status if it fails. */
static NORETURN void run_parent(const struct process_config *config, int line, int output) {
    enum { LINE = 3, SPARE = 10 };
    prctl(PR_SET_NAME, HELPERS_PARENT_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    line = fcntl(line, F_DUPFD, SPARE);
    output = fcntl(output, F_DUPFD, SPARE);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    dup3(line, LINE, O_CLOEXEC);
    closefrom(LINE + 1);

    for (char *const *command = config->helpers; read(LINE, &(char){0}, 1) == 1; command++) {
        if (fork() == 0) { /* a parent of its own, which can wait for it */
            int status = 0;
            pid_t helper = fork();
            if (helper == 0)
                become_helper(config, *command);
            send(LINE, &status, sizeof status, MSG_NOSIGNAL);
            if (waitpid(helper, &status, 0) == helper && status)
                send(LINE, &status, sizeof status, MSG_NOSIGNAL);
            _exit(0);
        }
    }
    signal(SIGCHLD, SIG_IGN);
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}

static bool explain(const char *command, int status, struct error *err) {
    if (WIFSIGNALED(status))
        error_set(err, ERROR_MACHINE, "the helper '%s' was ended by signal %d", command,
                  WTERMSIG(status));
    else
        error_set(err, ERROR_MACHINE, "the helper '%s' exited with status %d", command,
                  WEXITSTATUS(status));
    return error_add(err, "Check that the same command starts it outside Backtalk.");
}

static bool start_one(pid_t parent, int line, const char *command, struct helpers_watch *watch,
                      struct error *err) {
    struct helpers_census before = {.seeks_sockets = true};
    look(parent, watch, &before);
    int status = 0;
    if (write(line, "", 1) != 1 || read(line, &status, sizeof status) != sizeof status)
        return error_set(err, ERROR_MACHINE, "cannot start the helper '%s': %m", command);

    uint64_t began_ms = clock_now_ms(), stirred_ms = began_ms;
    for (uint64_t now_ms; !status && (now_ms = clock_now_ms()) < began_ms + START_MS;) {
        usleep(LOOK_EVERY_US);
        struct helpers_census census = {.seeks_sockets = true};
        bool busy = look(parent, watch, &census);
        if (recv(line, &status, sizeof status, MSG_DONTWAIT) > 0 || busy)
            stirred_ms = now_ms;
        else if (census.sockets > before.sockets || census.processes <= before.processes ||
                 now_ms - stirred_ms > REST_WITHOUT_SOCKET_MS)
            return true;
    }
    if (status)
        return explain(command, status, err);
    error_set(err, ERROR_MACHINE, "the helper '%s' was not ready after %d seconds", command,
              START_MS / 1000);
    return error_add(err, "A helper must open a socket and wait there, or exit with status 0.");
}

pid_t helpers_start(const struct process_config *config, int output, struct error *err) {
    int line[2];
    pid_t parent = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line) == 0
                       ? (pid_t)syscall(SYS_clone, 0L, NULL, NULL, NULL, NULL)
                       : -1;
    if (parent == 0)
        run_parent(config, line[1], output);
    if (parent < 0) {
        error_set(err, ERROR_MACHINE, "cannot start a process for the helpers: %m");
        return -1;
    }
    close(line[1]);
    struct helpers_watch watch = {0};
    bool ok = true;
    for (char *const *command = config->helpers; ok && *command; command++)
        ok = start_one(parent, line[0], *command, &watch, err);
    buf_free(&watch.text);
    close(line[0]);
    return ok ? parent : -1;
}
