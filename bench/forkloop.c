/* The yardstick for the fork executor: a fork per message, and nothing else. No mutation, no
 * feedback, no model of the kernel.
 *
 * Preloaded into a server, it plays the client over a real socket in a private network. Whenever
 * the server is idle, it forks children that each take the next message and exit once they are idle
 * again. Then it lets the server itself take that message, and so goes through the conversation.
 *
 * FORKLOOP is "tcp|udp PORT SECONDS_PER_MESSAGE". The messages are the files 0, 1... of the working
 * folder, and the file `rate` holds a double that receives the children per second. */
#include <dlfcn.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum { MAX_MESSAGES = 64, MAX_BYTES = 4096, HIGH_FD = 500, STATUS_IDLE = 77 };

static struct message {
    ssize_t len;
    char data[MAX_BYTES];
} messages[MAX_MESSAGES];

static __typeof__(poll) *real_poll;
static __typeof__(select) *real_select;
static __typeof__(epoll_wait) *real_epoll_wait;

static size_t message_count, next_message;
static bool is_udp, is_child;
static uint16_t port;
static double seconds_each, seconds_spent;
static long children;
static int client = -1;
static double *rate; /* mapped, since servers close the descriptors that they start with */

static void require(bool ok, const char *what) {
    if (!ok) {
        perror(what);
        _exit(1);
    }
}

static void write_map(const char *path, unsigned id) {
    int fd = open(path, O_WRONLY);
    require(dprintf(fd, "%u %u 1", id, id) > 0, path);
    close(fd);
}

static void enter_private_network(void) {
    unsigned uid = geteuid(), gid = getegid();
    require(unshare(CLONE_NEWNET | (uid ? CLONE_NEWUSER : 0)) == 0, "forkloop: unshare");
    if (uid) {
        int fd = open("/proc/self/setgroups", O_WRONLY);
        require(dprintf(fd, "deny") > 0, "forkloop: setgroups");
        close(fd);
        write_map("/proc/self/uid_map", uid);
        write_map("/proc/self/gid_map", gid);
    }
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    require(ioctl(fd, SIOCSIFFLAGS, &loopback) == 0, "forkloop: loopback");
    close(fd);
}

__attribute__((constructor)) static void set_up(void) {
    real_poll = REAL(poll);
    real_select = REAL(select);
    real_epoll_wait = REAL(epoll_wait);

    char *settings = getenv("FORKLOOP");
    require(settings != NULL, "forkloop: FORKLOOP");
    is_udp = *settings == 'u';
    port = (uint16_t)strtol(settings + strlen("tcp"), &settings, 10);
    seconds_each = strtod(settings, NULL);

    for (; message_count < MAX_MESSAGES; message_count++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", message_count);
        int fd = open(name, O_RDONLY);
        if (fd < 0)
            break;
        messages[message_count].len = read(fd, messages[message_count].data, MAX_BYTES);
        close(fd);
    }
    int fd = open("rate", O_RDWR);
    rate = mmap(NULL, sizeof *rate, PROT_WRITE, MAP_SHARED, fd, 0);
    require(rate != MAP_FAILED, "forkloop: rate");
    close(fd);
    enter_private_network();
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void connect_client(void) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int low = socket(AF_INET, is_udp ? SOCK_DGRAM : SOCK_STREAM, 0);
    client = dup2(low, HIGH_FD);
    close(low);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    require(connect(client, (struct sockaddr *)&address, sizeof address) == 0, "forkloop: connect");
}

static void discard_replies(void) {
    while (recv(client, NULL, MAX_BYTES, MSG_DONTWAIT | MSG_TRUNC) > 0)
        continue;
}

/* Returns in each child, and at last in the parent. */
static void fork_children(void) {
    __typeof__(fork) *real_fork = REAL(fork);
    double start = now();
    for (; now() < start + seconds_each; children++) {
        pid_t child = real_fork();
        if (child == 0) {
            is_child = true;
            return;
        }
        int status;
        require(waitpid(child, &status, 0) == child && status == W_EXITCODE(STATUS_IDLE, 0),
                "forkloop: a child did not become idle");
        discard_replies();
    }
    seconds_spent += now() - start;
}

static void on_idle(void) {
    if (is_child)
        _exit(STATUS_IDLE);
    if (client < 0) {
        connect_client();
        return;
    }
    if (next_message == message_count) {
        *rate = (double)children / seconds_spent;
        _exit(0);
    }
    const struct message *message = &messages[next_message++];
    signal(SIGCHLD, SIG_DFL); /* the server's handler would reap our children */
    fork_children();
    require(send(client, message->data, (size_t)message->len, 0) == message->len, "forkloop: send");
}

/* A server that forks for the connection carries on as that child. */
pid_t fork(void) {
    pid_t child = REAL(fork)();
    if (child > 0 && client >= 0) {
        waitpid(child, NULL, 0);
        _exit(0);
    }
    return child;
}

int poll(struct pollfd *fds, nfds_t nfds, int timeout) {
    int ready;
    while (!(ready = real_poll(fds, nfds, 0)) && timeout && nfds)
        on_idle();
    return ready;
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout) {
    int ready;
    while (!(ready = real_epoll_wait(epfd, events, maxevents, 0)) && timeout)
        on_idle();
    return ready;
}

int select(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
           struct timeval *timeout) {
    bool waits = readfds && (!timeout || timeout->tv_sec || timeout->tv_usec);
    for (fd_set wanted = waits ? *readfds : (fd_set){0};; *readfds = wanted) {
        int ready = real_select(nfds, readfds, writefds, exceptfds, &(struct timeval){0});
        if (ready || !waits)
            return ready;
        on_idle();
    }
}
