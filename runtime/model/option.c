/* Socket options. Any is taken and remembered; few change anything. */
#include "base/heap.h"
#include "model/clock.h"
#include "model/identity.h"
#include "model/kernel.h"
#include "model/process.h"
#include "model/socket.h"
#include "model/syscall.h"

#include <netinet/tcp.h>

enum { LONGEST_VALUE = 32, BUFFER_BYTES = 212992, SEGMENT_BYTES = 32768, ORIGINAL_ADDRESS = 80 };

/* Never changed, so that an accepted socket can share its listener's. The newest comes first. */
struct option {
    const struct option *next;
    int level;
    int name;
    socklen_t len;
    _Alignas(int) char value[LONGEST_VALUE];
};

static const struct option *find(const struct socket *socket, int level, int name) {
    const struct option *option = socket->options;
    while (option && (option->level != level || option->name != name))
        option = option->next;
    return option;
}

int socket_option(const struct socket *socket, int level, int name) {
    const struct option *option = find(socket, level, name);
    return option ? *(const int *)option->value : 0;
}

static long set_timeout(uint64_t *timeout, const struct timeval *value, socklen_t len) {
    uint64_t deadline;
    if (len < sizeof *value)
        return -EINVAL;
    struct timespec wanted = timespec_of_timeval(*value);
    if (!clock_deadline(CLOCK_MONOTONIC, false, &wanted, &deadline))
        return -EDOM;
    *timeout = deadline - clock_now();
    return 0;
}

SYSCALL(setsockopt, int fd, int level, int name, const void *value, socklen_t len) {
    struct socket *socket;
    long result = socket_get(fd, &socket);
    if (result > 0)
        kernel_use(&socket->object);
    if (result)
        return result < 0 ? result : real(setsockopt, socket->object.real, level, name, value, len);
    if (level == SOL_SOCKET && len < sizeof(int) && name != SO_BINDTODEVICE)
        return -EINVAL;
    if (socket->family == AF_UNIX && level != SOL_SOCKET)
        return -EOPNOTSUPP;
    if (level == IPPROTO_TCP && !socket_is_stream(socket))
        return -ENOPROTOOPT;
    if (level == SOL_SOCKET && (name == SO_RCVTIMEO || name == SO_SNDTIMEO) &&
        (result = set_timeout(&socket->object.timeouts[name == SO_SNDTIMEO], value, len)) < 0)
        return result;

    struct option wanted = {socket->options, level, name, min(len, LONGEST_VALUE), {0}};
    memcpy(wanted.value, value, wanted.len);
    const struct option *old = find(socket, level, name);
    if (!old || !bytes_equal(old->value, wanted.value, LONGEST_VALUE))
        socket->options = memcpy(heap_take(sizeof wanted), &wanted, sizeof wanted);
    return 0;
}

static int number_of(struct socket *socket, int level, int name) {
    int error = socket->error;
    if (level == IPPROTO_TCP && name == TCP_MAXSEG)
        return SEGMENT_BYTES;
    switch (level == SOL_SOCKET ? name : 0) {
    case SO_TYPE:
        return socket->type;
    case SO_DOMAIN:
        return socket->family;
    case SO_PROTOCOL:
        return socket->family == AF_UNIX ? 0 : socket_is_stream(socket) ? IPPROTO_TCP : IPPROTO_UDP;
    case SO_ACCEPTCONN:
        return socket->listening && socket_is_stream(socket);
    case SO_RCVBUF:
    case SO_SNDBUF:
        return BUFFER_BYTES;
    case SO_RCVLOWAT:
    case SO_SNDLOWAT:
        return 1;
    case SO_ERROR:
        socket->error = 0;
        return error;
    default:
        return 0;
    }
}

static long give(void *to, socklen_t *room, const void *value, size_t len) {
    *room = min(*room, len);
    memcpy(to, value, *room);
    return 0;
}

SYSCALL(getsockopt, int fd, int level, int name, void *value, socklen_t *len) {
    struct socket *socket;
    long result = socket_get(fd, &socket);
    if (result)
        return result < 0 ? result : real(getsockopt, socket->object.real, level, name, value, len);
    if ((int)*len < 0)
        return -EINVAL;
    const struct option *option = find(socket, level, name);
    if (option)
        return give(value, len, option->value, option->len);
    if (level == SOL_SOCKET && name == SO_PEERCRED) {
        struct ucred peer = {process_id(), identity_user(), identity_group()};
        return give(value, len, &peer, sizeof peer);
    }
    if (level == SOL_SOCKET && (name == SO_RCVTIMEO || name == SO_SNDTIMEO || name == SO_LINGER))
        return give(value, len, &(struct timeval){0},
                    name == SO_LINGER ? sizeof(struct linger) : sizeof(struct timeval));
    if (level == IPPROTO_TCP && name == TCP_INFO) {
        struct tcp_info info = {.tcpi_state = socket->listening     ? TCP_LISTEN
                                              : socket->input_ended ? TCP_CLOSE_WAIT
                                                                    : TCP_ESTABLISHED};
        return give(value, len, &info, sizeof info);
    }
    if (level == IPPROTO_IP && name == IP_OPTIONS)
        return *len = 0;
    if ((level != SOL_SOCKET && name == ORIGINAL_ADDRESS) ||
        (level == SOL_SOCKET && name == SO_PEERSEC))
        return -ENOPROTOOPT;
    return give(value, len, &(int){number_of(socket, level, name)}, sizeof(int));
}
