/* Socket options that change the data, and the control messages that they bring. */
#include "probe.h"

#include <dirent.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <sys/prctl.h>

static const int on = 1;
static volatile sig_atomic_t signals;

static int bound(int family, int type, struct sockaddr_in *address) {
    struct sockaddr_in6 any = {.sin6_family = family};
    int fd = socket(family, type, 0);
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    TRY(bind(fd, (struct sockaddr *)&any, sizeof any));
    getsockname(fd, (struct sockaddr *)&any, &(socklen_t){sizeof any});
    *address = (struct sockaddr_in){AF_INET, any.sin6_port, {htonl(INADDR_LOOPBACK)}, {0}};
    return fd;
}

/* The first end is the client's, over IPv4. */
static void make_pair(int family, int type, int ends[2]) {
    struct sockaddr_in address;
    int server = bound(family, type, &address);
    setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000},
               sizeof(struct timeval));
    listen(server, 1);
    ends[0] = socket(AF_INET, type, 0);
    TRY(connect(ends[0], (struct sockaddr *)&address, sizeof address));
    ends[1] = type == SOCK_STREAM ? accept(server, NULL, NULL) : dup(server);
    close(server);
}

static void close_pair(const int ends[2]) {
    close(ends[0]);
    close(ends[1]);
}

static void say_controls(const int ends[2], size_t room) {
    long control[64];
    struct sockaddr_in6 from;
    struct iovec part = {&(char){0}, 1};
    struct msghdr message = {&from, sizeof from, &part, 1, control, room, 0};
    SHOW(write(ends[0], "x", 1) + recvmsg(ends[1], &message, 0));
    say("name of %u bytes, flags %#x", message.msg_namelen, message.msg_flags);
    for (struct cmsghdr *each = CMSG_FIRSTHDR(&message); each; each = CMSG_NXTHDR(&message, each))
        say("level %d, type %d, %zu bytes", each->cmsg_level, each->cmsg_type, each->cmsg_len);
}

static void controls(int family) {
    static const int options[][2] = {
        {SOL_SOCKET, SO_TIMESTAMP},       {IPPROTO_IP, IP_PKTINFO},
        {IPPROTO_IP, IP_RECVTTL},         {IPPROTO_IP, IP_RECVTOS},
        {IPPROTO_IP, IP_RECVORIGDSTADDR}, {IPPROTO_IPV6, IPV6_RECVPKTINFO}};
    int ends[2];
    make_pair(family, SOCK_DGRAM, ends);
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        SHOW(setsockopt(ends[1], options[i][0], options[i][1], &on, sizeof on));
    say_controls(ends, 512);
    say_controls(ends, 52);
    SHOW(setsockopt(ends[0], SOL_UDP, UDP_SEGMENT, &(int){3}, sizeof(int)));
    SHOW(write(ends[0], "onetwo!", 7));
    for (int i = 0; i < 4; i++)
        say_read(ends[1]);
    close_pair(ends);
}

static void count_signal(int number) {
    signals += number == SIGIO;
}

static void streams(void) {
    int ends[2], pipe_ends[2], value;
    char bytes[8];
    make_pair(AF_INET, SOCK_STREAM, ends);
    say_read(ends[1]); /* with the listener's time-out */
    SHOW(setsockopt(ends[0], IPPROTO_TCP, 999, &on, sizeof on));
    SHOW(getsockopt(ends[0], IPPROTO_TCP, 999, &value, &(socklen_t){sizeof value}));
    SHOW(setsockopt(ends[0], IPPROTO_TCP, TCP_ULP, "none", 4) < 0);
    SHOW(setsockopt(ends[0], IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
    SHOW(write(ends[0], "abcdef", 6) + recv(ends[1], NULL, 2, MSG_TRUNC));
    SHOW(recv(ends[1], bytes, 4, MSG_PEEK | MSG_WAITALL));
    SHOW(pipe(pipe_ends) ?: SYS(splice, ends[1], NULL, pipe_ends[1], NULL, 3, 0));
    SHOW(splice(pipe_ends[0], NULL, ends[1], NULL, 2, 0));
    SHOW(splice(ends[0], NULL, ends[1], NULL, 1, 0));
    say_read(ends[0]);
    say_read(ends[1]);
    say_read(pipe_ends[0]);
    close_pair(pipe_ends);
    SHOW(send(ends[0], "!", 1, MSG_OOB) + recv(ends[1], bytes, 1, MSG_OOB));

    signals = 0;
    signal(SIGIO, count_signal);
    SHOW(fcntl(ends[0], F_SETOWN, getpid()) ?: fcntl(ends[0], F_SETFL, O_ASYNC));
    SHOW(write(ends[1], "x", 1) + signals);
    SHOW(setsockopt(ends[0], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    say_read(ends[0]);
    close(ends[0]);
    say_read(ends[1]);
    close(ends[1]);
}

static void *read_for_ever(void *fd) {
    read(*(int *)fd, &(char){0}, 1);
    return NULL;
}

static void cancelling(void) {
    int ends[2];
    pthread_t reader;
    void *result;
    SHOW(pipe(ends) ?: pthread_create(&reader, NULL, read_for_ever, ends));
    usleep(20000);
    SHOW(pthread_cancel(reader) ?: pthread_join(reader, &result) ?: result == PTHREAD_CANCELED);
    close_pair(ends);
}

static void listed_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int closed = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        closed += *entry->d_name != '.' && fcntl(atoi(entry->d_name), F_GETFD) < 0;
    SHOW(closed);
    closedir(folder);
}

static void probe(void) {
    controls(AF_INET);
    controls(AF_INET6);
    int ends[2];
    socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
    say_controls(ends, 512);
    close_pair(ends);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    SHOW(setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof on));
    SHOW(write(ends[0], "x", 1));
    long control[8];
    struct msghdr message = {NULL, 0, &(struct iovec){&(char){0}, 1}, 1, control, sizeof control};
    SHOW(recvmsg(ends[1], &message, 0) + message.msg_controllen);
    close_pair(ends);
    streams();
    cancelling();
    listed_descriptors();
    SHOW(prctl(PR_SET_KEEPCAPS, 1) ?: prctl(PR_GET_KEEPCAPS));
}
