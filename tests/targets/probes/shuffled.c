/* Random calls on a few sockets and pipes, none of which blocks. -DSEED=N gives another sequence.
 */
#include "probe.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#ifndef SEED
#define SEED 1
#endif

enum { SLOTS = 6, CALLS = 1200, FIRST_FD = 100 };
enum kind { PIPE, LOCAL_STREAM, LOCAL_PACKETS, LOCAL_DATAGRAMS, TCP, UDP, KINDS };

static unsigned state;

static int draw(int count) {
    return rand_r(&state) % count;
}

static int any_fd(void) {
    return FIRST_FD + draw(SLOTS);
}

static int bound(int type, struct sockaddr_in *address) {
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, type, 0);
    TRY(bind(fd, (struct sockaddr *)address, sizeof *address));
    getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof *address});
    return fd;
}

static void make_network_pair(int type, int ends[2]) {
    struct sockaddr_in addresses[2];
    for (int i = 0; i < 2; i++)
        ends[i] = bound(type, &addresses[i]);
    listen(ends[1], 1);
    TRY(connect(ends[0], (struct sockaddr *)&addresses[1], sizeof *addresses));
    if (type == SOCK_DGRAM) {
        TRY(connect(ends[1], (struct sockaddr *)&addresses[0], sizeof *addresses));
        return;
    }
    int listener = ends[1];
    ends[1] = accept(listener, NULL, NULL);
    close(listener);
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static long make_pair(void) {
    static const int types[] = {[LOCAL_STREAM] = SOCK_STREAM,
                                [LOCAL_PACKETS] = SOCK_SEQPACKET,
                                [LOCAL_DATAGRAMS] = SOCK_DGRAM};
    int ends[2], kind = draw(KINDS);
    if (kind == PIPE)
        pipe(ends);
    else if (kind == TCP || kind == UDP)
        make_network_pair(kind == TCP ? SOCK_STREAM : SOCK_DGRAM, ends);
    else
        socketpair(AF_UNIX, types[kind], 0, ends);
    for (int i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETFL, O_NONBLOCK);
        say("%d is end %d", dup2(ends[i], any_fd()), i);
        close(ends[i]);
    }
    return kind;
}

static long events_of(int fd) {
    struct pollfd entry = {fd, POLLIN | POLLOUT | POLLRDHUP, 0};
    poll(&entry, 1, 0);
    return entry.revents;
}

static long unread_in(int fd) {
    int count;
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY)
        return 0;
    return ioctl(fd, FIONREAD, &count) ?: count;
}

static long error_of(int fd) {
    int error;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) ?: error;
}

#define CALL(expression)                                                                           \
    do {                                                                                           \
        long result = (expression);                                                                \
        say("%d %d %.9s %ld", fd, len, #expression, result < 0 ? -errno : result);                 \
    } while (0)

static void call_at_random(void) {
    char bytes[16] = "0123456789";
    int fd = any_fd(), len = 1 + draw(8), choice = draw(20);
    if (choice < 2)
        CALL(make_pair());
    else if (choice < 7)
        CALL(write(fd, bytes, len));
    else if (choice < 11)
        CALL(read(fd, bytes, len));
    else if (choice < 12)
        CALL(recv(fd, bytes, len, MSG_PEEK));
    else if (choice < 15)
        CALL(events_of(fd));
    else if (choice < 16)
        CALL(unread_in(fd));
    else if (choice < 17)
        CALL(error_of(fd));
    else if (choice < 18)
        CALL(shutdown(fd, len % 3));
    else if (choice < 19)
        CALL(dup2(fd, FIRST_FD + len % SLOTS));
    else
        CALL(close(fd));
}

static void probe(void) {
    state = SEED;
    signal(SIGPIPE, SIG_IGN);
    for (int i = 0; i < CALLS; i++)
        call_at_random();
    close_range(FIRST_FD, FIRST_FD + SLOTS, 0);
}
