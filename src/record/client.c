/* A socket belongs to the network in which it was made, whoever uses it later. So a broker stays
 * inside the sandbox, as the command's parent, and makes sockets for us. */
#include "record/client.h"

#include "base/file.h"
#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BROKER_FD = 3, SHELL_FAILED = 127 };

struct client {
    struct process *process;
    int broker;
};

struct broker_request {
    int family; /* AF_UNSPEC starts the command */
    int type;
    char path[ENDPOINT_MAX_PATH + 1]; /* for AF_UNIX */
};

/* errno, and if that is 0 a descriptor beside it. */
struct broker_answer {
    int cause;
    struct iovec part;
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void answer_prepare(struct broker_answer *answer) {
    *answer = (struct broker_answer){.part = {&answer->cause, sizeof answer->cause}};
    answer->header = (struct msghdr){.msg_iov = &answer->part,
                                     .msg_iovlen = 1,
                                     .msg_control = answer->control,
                                     .msg_controllen = sizeof answer->control};
}

static bool listen_at(int fd, const char *path, bool sandboxed) {
    struct sockaddr_un address = {AF_UNIX, ""};
    size_t len = MIN(strlen(path), sizeof address.sun_path);
    memcpy(address.sun_path, path, len);
    if (*path == '@') {
        *address.sun_path = '\0';
    } else if (sandboxed) { /* where neither does any harm */
        char *folder = path_parent(path);
        (void)!file_make_dirs(folder, &(struct error){0});
        unlink(path);
        free(folder);
    }
    len += offsetof(struct sockaddr_un, sun_path);
    return bind(fd, (struct sockaddr *)&address, (socklen_t)len) == 0 && listen(fd, SOMAXCONN) == 0;
}

static void hand_over_socket(const struct broker_request *request, bool sandboxed) {
    struct broker_answer answer;
    answer_prepare(&answer);
    int fd = socket(request->family, request->type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (request->family == AF_UNIX && !listen_at(fd, request->path, sandboxed))) {
        answer.cause = errno;
        answer.header.msg_controllen = 0;
    } else {
        struct cmsghdr *rights = (struct cmsghdr *)answer.control;
        rights->cmsg_len = CMSG_LEN(sizeof fd);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    }
    sendmsg(BROKER_FD, &answer.header, MSG_NOSIGNAL);
    close(fd);
}

/* Returns a descriptor that becomes readable when the command ends. */
static int start_command(const struct process_config *config) {
    pid_t pid = fork();
    if (pid == 0)
        execve(config->program, config->argv, config->envp);
    int fd = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    if (fd < 0)
        _exit(SHELL_FAILED);
    return fd;
}

/* Ends as the command does. */
static NORETURN void run_broker(const struct process_config *config, const void *context) {
    (void)context;
    fcntl(BROKER_FD, F_SETFD, FD_CLOEXEC);
    struct pollfd events[] = {{BROKER_FD, POLLIN, 0}, {-1, POLLIN, 0}};
    for (struct broker_request request; poll(events, COUNT_OF(events), -1), !events[1].revents;) {
        if (recv(BROKER_FD, &request, sizeof request, 0) != sizeof request)
            _exit(0);
        if (request.family == AF_UNSPEC)
            events[1].fd = start_command(config);
        else
            hand_over_socket(&request, config->sandbox);
    }
    int status = 0;
    wait(&status);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

struct client *client_new(const char *command, const struct executor_config *config,
                          struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set(err, ERROR_MACHINE, "cannot open a channel to the client: %m");
        return NULL;
    }
    char *argv[] = {"sh", "-c", (char *)command, NULL};
    struct client *client = NEW(struct client);
    client->broker = ends[0];
    client->process = process_start(&(struct process_config){.program = "/bin/sh",
                                                             .argv = argv,
                                                             .envp = environ,
                                                             .sandbox = !config->no_sandbox,
                                                             .pass_fd = ends[1],
                                                             .pass_fd_as = BROKER_FD,
                                                             .launcher = run_broker},
                                    err);
    close(ends[1]);
    if (client->process)
        return client;
    client_free(client);
    return NULL;
}

void client_free(struct client *client) {
    if (!client)
        return;
    process_free(client->process);
    close(client->broker);
    free(client);
}

static int ask_for_socket(struct client *client, const struct broker_request *request) {
    struct broker_answer answer;
    answer_prepare(&answer);
    answer.cause = EPIPE;
    if (send(client->broker, request, sizeof *request, MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(recvmsg(client->broker, &answer.header, MSG_CMSG_CLOEXEC)) < 0)
        return -1;
    int fd = -1;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&answer.header);
    if (rights)
        memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    errno = answer.cause;
    return fd;
}

int client_socket(struct client *client, int family, int type) {
    return ask_for_socket(client, &(struct broker_request){family, type, ""});
}

int client_listen_at(struct client *client, const char *path) {
    struct broker_request request = {AF_UNIX, SOCK_STREAM, ""};
    strncpy(request.path, path, sizeof request.path - 1);
    return ask_for_socket(client, &request);
}

void client_begin(struct client *client) {
    send(client->broker, &(struct broker_request){0}, sizeof(struct broker_request), MSG_NOSIGNAL);
}

bool client_has_ended(struct client *client, int *wait_status) {
    struct process_status status = process_poll(client->process);
    *wait_status = status.wait_status;
    return status.first_ended;
}

struct view client_output(struct client *client) {
    process_poll(client->process);
    return process_output(client->process);
}
