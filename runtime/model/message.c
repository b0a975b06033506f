/* The sending and receiving calls that only sockets have. */
#include "model/socket.h"
#include "model/syscall.h"

#include <limits.h>

static long exchange(int fd, struct msghdr *message, int flags, bool sending) {
    struct socket *socket;
    struct io io;
    long result = socket_get(fd, &socket);
    if (result < 0)
        return result;
    if (io_of_parts(&io, message->msg_iov, message->msg_iovlen) < 0)
        return message->msg_iovlen > IOV_MAX ? -EMSGSIZE : -EINVAL;
    io.flags = flags;
    io.message = message;
    return sending ? object_write(&socket->object, &io) : object_read(&socket->object, &io);
}

SYSCALL(sendmsg, int fd, struct msghdr *message, int flags) {
    return exchange(fd, message, flags, true);
}

SYSCALL(recvmsg, int fd, struct msghdr *message, int flags) {
    return exchange(fd, message, flags, false);
}

SYSCALL(sendto, int fd, void *bytes, size_t len, int flags, void *to, socklen_t to_len) {
    struct iovec part = {bytes, min(len, INT_MAX)};
    struct msghdr message = {to, to ? to_len : 0, &part, 1, NULL, 0, 0};
    return exchange(fd, &message, flags, true);
}

SYSCALL(recvfrom, int fd, void *bytes, size_t len, int flags, void *from, socklen_t *from_len) {
    struct iovec part = {bytes, min(len, INT_MAX)};
    struct msghdr message = {from, from ? *from_len : 0, &part, 1, NULL, 0, 0};
    long result = exchange(fd, &message, flags, false);
    if (result >= 0 && from)
        *from_len = message.msg_namelen;
    return result;
}

static long exchange_many(int fd, struct mmsghdr *messages, unsigned count, int flags,
                          bool sending) {
    for (unsigned i = 0; i < count; i++) {
        int hurry = i && flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0;
        long result = exchange(fd, &messages[i].msg_hdr, flags | hurry, sending);
        if (result < 0)
            return i ? i : result;
        messages[i].msg_len = result;
    }
    return count;
}

SYSCALL(sendmmsg, int fd, struct mmsghdr *messages, unsigned count, int flags) {
    return exchange_many(fd, messages, count, flags, true);
}

/* The kernel looks at the time-out only after a datagram, so it means little more than this. */
SYSCALL(recvmmsg, int fd, struct mmsghdr *messages, unsigned count, int flags,
        const struct timespec *timeout) {
    return exchange_many(fd, messages, count, flags | (timeout ? MSG_WAITFORONE : 0), false);
}
