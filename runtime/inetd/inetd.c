/* Preloaded into a target that expects to be handed its socket, as by inetd or systemd. It stands
 * in front of main(), so the program's libraries are loaded and set up only once. */
#include "../shared/inetd.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 16, FIRST_ACTIVATED_FD = 3 };

typedef int main_function(int argc, char **argv, char **envp);

static main_function *target_main;

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static int bind_to_path(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t len = strnlen(path, sizeof address.sun_path);
    memcpy(address.sun_path, path, len);
    if (*path == '@')
        address.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    return bind(fd, (struct sockaddr *)&address, size) == 0 ? fd : -1;
}

static int bind_to_port(int type, const char *number) {
    const char *wildcard = getenv(INETD_WILDCARD);
    uint16_t port = htons((uint16_t)strtoul(number, NULL, 10));
    struct sockaddr_in v4 = {AF_INET, port, {htonl(wildcard ? INADDR_ANY : INADDR_LOOPBACK)}};
    struct sockaddr_in6 v6 = {AF_INET6, port};
    bool is_v6 = wildcard && *wildcard == '6';
    int fd = socket(is_v6 ? AF_INET6 : AF_INET, type, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    int result = is_v6 ? bind(fd, (struct sockaddr *)&v6, sizeof v6)
                       : bind(fd, (struct sockaddr *)&v4, sizeof v4);
    return result == 0 ? fd : -1;
}

static int listen_on(const char *endpoint) {
    const char *path = after(endpoint, "unix:"), *port = strchr(endpoint, ':') + 1;
    bool is_stream = !after(endpoint, "udp:");
    int fd = path ? bind_to_path(path) : bind_to_port(is_stream ? SOCK_STREAM : SOCK_DGRAM, port);
    if (fd < 0 || (is_stream && listen(fd, BACKLOG) != 0))
        err(1, "cannot listen on %s", endpoint);
    return fd;
}

/* Returns in a child, once for each connection. */
static int accept_in_child(int listener) {
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        int connection = accept(listener, NULL, NULL);
        if (connection >= 0 && fork() == 0) {
            signal(SIGCHLD, SIG_DFL);
            close(listener);
            return connection;
        }
        close(connection);
    }
}

/* Standard error stays as it is, for sanitizers and logs. */
static void serve_on_stdio(const char *endpoint) {
    int fd = listen_on(endpoint);
    if (!after(endpoint, "udp:"))
        fd = accept_in_child(fd);
    dup2(fd, STDIN_FILENO);
    dup2(fd, STDOUT_FILENO);
    close(fd);
}

/* As sd_listen_fds(3) expects it. */
static void pass_listener(const char *endpoint) {
    int fd = listen_on(endpoint);
    if (fd != FIRST_ACTIVATED_FD) {
        dup2(fd, FIRST_ACTIVATED_FD);
        close(fd);
    }
    char pid[16];
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    setenv("LISTEN_PID", pid, true);
    setenv("LISTEN_FDS", "1", true);
}

/* The variables are for the first program alone, and not for those that it runs. */
static int start_target(int argc, char **argv, char **envp) {
    (void)envp;
    const char *for_stdio = getenv(INETD_STDIO), *to_pass = getenv(INETD_LISTENER);
    unsetenv(INETD_STDIO);
    unsetenv(INETD_LISTENER);
    if (for_stdio)
        serve_on_stdio(for_stdio);
    if (to_pass)
        pass_listener(to_pass);
    return target_main(argc, argv, environ);
}

int __libc_start_main(main_function *main, int argc, char **argv, void (*init)(void),
                      void (*fini)(void), void (*loader_fini)(void), void *stack_end) {
    __typeof__(__libc_start_main) *next = dlsym(RTLD_NEXT, "__libc_start_main");
    target_main = main;
    return next(start_target, argc, argv, init, fini, loader_fini, stack_end);
}
