/* A socket as an object: reading, writing, waiting and closing. */
#include "model/socket.h"

#include "base/heap.h"
#include "model/clock.h"
#include "model/identity.h"
#include "model/kernel.h"
#include "model/listener.h"
#include "model/peer.h"
#include "model/rights.h"
#include "model/task.h"

enum { CAPACITY = 208 << 10, LONGEST_DATAGRAM = 65507 };

/* A task that keeps trying to write, without ever waiting for room, is waiting after all. */
enum { REFUSALS_OF_A_BUSY_WAIT = 1000 };

struct socket *sockets;

static bool keeps_boundaries(const struct socket *socket) {
    return socket->type != SOCK_STREAM && socket->transport != CHANNEL_SERIAL;
}

static long take_error(struct socket *socket) {
    long error = -socket->error;
    socket->error = 0;
    return error;
}

/* `envelope` is NULL on a stream. */
static void describe(const struct socket *socket, const struct envelope *envelope,
                     const struct io *io) {
    struct msghdr *message = io->message;
    const struct chunk *chunk = socket->inbox.first;
    message->msg_flags = socket->transport == CHANNEL_SCTP ? MSG_EOR : 0;
    if (envelope && envelope->from.len > sizeof(sa_family_t))
        address_write(&envelope->from, socket->family, message->msg_name, &message->msg_namelen);
    else
        message->msg_namelen = 0;
    ancillary_give(socket, envelope, message, chunk ? chunk->rights : NULL, io->flags);
}

static long read_datagram(struct socket *socket, struct io *io) {
    const struct chunk *chunk = socket->inbox.first;
    size_t whole = chunk_len(chunk), len = min(whole, io->len);
    io_give(io, chunk->bytes + chunk->begin, len);
    io->flags &= ~MSG_WAITALL;
    if (io->message) {
        describe(socket, (const struct envelope *)chunk->bytes, io);
        io->message->msg_flags |= len < whole ? MSG_TRUNC : 0;
    }
    if (!(io->flags & MSG_PEEK))
        queue_drop_first(&socket->inbox);
    return (long)(io->flags & MSG_TRUNC ? whole : len);
}

static long read_urgent(struct socket *socket, struct io *io) {
    if (!socket->has_urgent)
        return -EINVAL;
    socket->has_urgent = io->flags & MSG_PEEK;
    io->flags &= ~MSG_WAITALL;
    io_give(io, &socket->urgent, min(io->len, 1));
    return (long)io->done;
}

static bool blocks(const struct socket *socket, const struct io *io) {
    return !(socket->object.flags & O_NONBLOCK) && !(io->flags & MSG_DONTWAIT);
}

static bool peeks_at_too_little(const struct socket *socket, const struct io *io) {
    return blocks(socket, io) && io->flags & MSG_PEEK && io->flags & MSG_WAITALL &&
           socket->family != AF_UNIX && socket->inbox.len < io->len && !socket->input_ended;
}

static long read_stream(struct socket *socket, struct io *io) {
    if (peeks_at_too_little(socket, io))
        return -EAGAIN;
    if (io->message)
        describe(socket, NULL, io);
    if (socket->inbox.first && socket->inbox.first->rights)
        io->flags &= ~MSG_WAITALL;
    if (io->flags & MSG_TRUNC && socket->family != AF_UNIX)
        io->part_count = 0; /* TCP then discards the bytes */
    return (long)queue_read(&socket->inbox, io);
}

static long socket_read(struct object *object, struct io *io) {
    struct socket *socket = (struct socket *)object;
    if (io->flags & MSG_OOB && socket_is_stream(socket))
        return read_urgent(socket, io);
    if (io->flags & MSG_ERRQUEUE) {
        io->flags |= MSG_DONTWAIT;
        return -EAGAIN;
    }
    if (!io->len && !io->message)
        return 0;
    if (socket->error && keeps_boundaries(socket))
        return take_error(socket);
    if (!socket->inbox.first) {
        if (socket->error && socket->error != EPIPE)
            return take_error(socket);
        if (socket_is_stream(socket) && !socket->connected)
            return socket->family == AF_UNIX ? -EINVAL : -ENOTCONN;
        listener_note_asked(socket);
        if (!socket->input_ended || (!socket_is_stream(socket) && !blocks(socket, io)))
            return -EAGAIN;
    }
    if (socket->watch)
        peers_note_reader();
    if (socket->inbox.first)
        socket->refusals = 0;
    if (socket->mate && socket->inbox.len >= CAPACITY)
        object_changed(&socket->mate->object);
    if (keeps_boundaries(socket) && socket->inbox.first)
        return read_datagram(socket, io);
    return read_stream(socket, io);
}

void socket_deliver(struct socket *socket, struct io *io, size_t len,
                    const struct envelope *envelope) {
    if (keeps_boundaries(socket))
        memcpy(queue_add(&socket->inbox, io, len, sizeof *envelope)->bytes, envelope,
               sizeof *envelope);
    else if (len)
        queue_add(&socket->inbox, io, len, 0);
    object_has_input(&socket->object);
}

/* Delivers to another of the target's sockets, with any descriptors that the message has. */
static long pass_on(const struct socket *from, struct socket *to, struct io *io, size_t len,
                    const struct envelope *envelope) {
    struct rights *rights = NULL;
    bool may_have_rights =
        from->family == AF_UNIX && io->message && !io->done && (len || keeps_boundaries(to));
    long result = may_have_rights ? rights_take(io->message, &rights) : 0;
    if (result == 0)
        socket_deliver(to, io, len, envelope);
    if (rights)
        to->inbox.last->rights = rights;
    return result;
}

/* TCP answers with a reset when data comes to a socket that was shut down both ways. */
static long provoke_reset(struct socket *socket, struct io *io) {
    socket_hang_up(socket->mate, HANG_UP_RESET);
    socket_hang_up(socket, HANG_UP_RESET);
    return (long)(io->done = io->len);
}

static long write_to_mate(struct socket *socket, struct io *io) {
    if (socket->family != AF_UNIX && socket->mate->input_ended && socket->mate->output_ended)
        return provoke_reset(socket, io);
    size_t queued = socket->mate->inbox.len;
    if (!socket_is_stream(socket) && socket->mate->input_ended)
        return -EPIPE;
    if (queued >= CAPACITY)
        return -EAGAIN;
    if (keeps_boundaries(socket) && io->len > CAPACITY)
        return -EMSGSIZE;
    size_t len = keeps_boundaries(socket) ? io->len : min(io_left(io), CAPACITY - queued);
    bool ends_urgently = io->flags & MSG_OOB && len && len == io_left(io) &&
                         !keeps_boundaries(socket) &&
                         !socket_option(socket->mate, SOL_SOCKET, SO_OOBINLINE);
    long result = pass_on(socket, socket->mate, io, len - ends_urgently,
                          &(struct envelope){socket->local, socket->remote});
    if (result < 0)
        return result;
    if (ends_urgently) {
        io_take(io, &socket->mate->urgent, 1);
        socket->mate->has_urgent = true;
    }
    return (long)len;
}

/* Gives whether anyone was there. */
static bool send_datagram(struct socket *socket, const struct envelope *envelope, struct io io) {
    struct socket *receiver =
        neighbour_overhears(&envelope->to)
            ? NULL
            : socket_find(socket->transport, SOCK_DGRAM, &envelope->to, &envelope->from);
    if (receiver && receiver->inbox.len < CAPACITY)
        pass_on(socket, receiver, &io, io_left(&io), envelope);
    if (!receiver && socket->partner_is_own && address_equals(&envelope->to, &socket->remote))
        socket->error = socket->family == AF_UNIX ? 0 : ECONNREFUSED;
    else if (!receiver)
        return peers_hear_datagram(socket, envelope, &io);
    return receiver;
}

static long lose_partner(struct socket *socket) {
    socket->connected = socket->other_end_gone = false;
    queue_clear(&socket->inbox);
    return -ECONNREFUSED;
}

static long write_datagram(struct socket *socket, struct io *io) {
    struct envelope envelope = {.to = socket->remote};
    const struct msghdr *message = io->message;
    if (message && message->msg_name && message->msg_namelen) {
        long result =
            address_read(&envelope.to, socket->family, message->msg_name, message->msg_namelen);
        if (result < 0)
            return result;
        address_find_file(&envelope.to);
    } else if (!socket->connected) {
        return socket->family == AF_UNIX ? -ENOTCONN : -EDESTADDRREQ;
    }
    if (io->len > LONGEST_DATAGRAM)
        return -EMSGSIZE;
    socket_bind_anywhere(socket);
    envelope.from = socket->local;
    if (address_is_wildcard(&envelope.from))
        envelope.from = address_loopback(socket->family, address_port(&socket->local));

    size_t segment = ancillary_segment_size(socket, message) ?: io->len;
    do {
        struct io part = *io;
        part.len = min(io->done + segment, io->len);
        if (!send_datagram(socket, &envelope, part) && socket->family == AF_UNIX)
            return -ECONNREFUSED;
        io->done = part.len;
    } while (io_left(io));
    return (long)io->len;
}

static long write_to_peer(struct socket *socket, struct io *io) {
    size_t taken = peer_hear_stream(socket->peer, io, blocks(socket, io));
    if (taken) {
        socket->refusals = 0;
        return (long)taken;
    }
    if (++socket->refusals >= REFUSALS_OF_A_BUSY_WAIT) {
        object_poll(&socket->object, POLLOUT); /* notes what the task is watching */
        task_await_event(NEVER);
    }
    return -EAGAIN;
}

static long socket_write(struct object *object, struct io *io) {
    struct socket *socket = (struct socket *)object;
    size_t len = io_left(io);
    if (len && socket->peer)
        peer_hang_up_if_due(socket->peer);
    bool keeps_error = socket->family == AF_UNIX && socket->type == SOCK_STREAM;
    long error = keeps_error ? 0 : take_error(socket);
    if (error && error != -EPIPE)
        return error;
    if (socket->output_ended || socket->broken)
        return socket->type == SOCK_STREAM ? object_broken(io) : -EPIPE;
    if (socket->other_end_gone && !socket_is_stream(socket))
        return lose_partner(socket);
    if (socket->mate)
        return write_to_mate(socket, io);
    if (socket->transport == CHANNEL_IP || socket->family == AF_PACKET)
        return raw_write(socket, io);
    if (socket->transport == CHANNEL_SERIAL) {
        peers_overhear(CHANNEL_SERIAL, 0, io);
        io->done = io->len;
        return (long)len;
    }
    if (!socket_is_stream(socket))
        return write_datagram(socket, io);
    if (!socket->connected)
        return socket->family == AF_UNIX ? -ENOTCONN : object_broken(io);
    if (len && !socket->other_end_gone)
        return write_to_peer(socket, io);
    if (len) {
        socket->broken = true;
        socket->error = EPIPE;
    }
    io->done = io->len;
    return (long)len;
}

static unsigned socket_poll(struct object *object, unsigned wanted) {
    const struct socket *socket = (struct socket *)object;
    bool full = socket->peer ? peer_is_full(socket->peer)
                             : socket->mate && socket->mate->inbox.len >= CAPACITY;
    if (wanted & POLLIN || (wanted & POLLOUT && full))
        current->watching |= socket->watch;
    if (!socket->mate || socket->mate->is_helpers) /* even a wait for nothing but its end */
        current->watching |= WATCH_OUTSIDE;
    if (socket->watch)
        task_note_serving();
    if (socket_is_stream(socket) && !socket->connected)
        return socket->listening ? (socket->backlog ? POLLIN : 0)
                                 : POLLOUT | POLLHUP | (socket->error ? POLLERR | POLLIN : 0);
    bool finished = socket->broken || (socket->input_ended && socket->output_ended);
    return (socket->inbox.first ? POLLIN : 0) | (socket->input_ended ? POLLIN | POLLRDHUP : 0) |
           (socket->has_urgent ? POLLPRI : 0) | (full ? 0 : POLLOUT) | (finished ? POLLHUP : 0) |
           (socket->error ? POLLERR : 0);
}

static size_t socket_unread(struct object *object) {
    const struct socket *socket = (struct socket *)object;
    return !socket_is_stream(socket) && keeps_boundaries(socket) && socket->inbox.first
               ? chunk_len(socket->inbox.first)
               : socket->inbox.len;
}

void socket_hang_up(struct socket *socket, enum hang_up how) {
    bool had_ended = socket->other_end_is_done;
    socket->input_ended |= socket_is_stream(socket);
    socket->other_end_is_done = true;
    if (how != HANG_UP_SHUTDOWN) {
        socket->mate = NULL;
        socket->peer = NULL;
        socket->other_end_gone = true;
        socket->broken |= socket->family == AF_UNIX && socket_is_stream(socket);
    }
    bool is_tcp = socket->family != AF_UNIX;
    if (how == HANG_UP_RESET && socket_is_stream(socket) &&
        !(is_tcp && had_ended && socket->output_ended)) {
        socket->error = is_tcp && had_ended ? EPIPE : ECONNRESET;
        socket->broken = true;
    }
    object_has_input(&socket->object);
}

static void socket_close(struct object *object) {
    struct socket *socket = (struct socket *)object;
    for (struct socket *waiting; (waiting = socket->backlog);) {
        socket->backlog = waiting->waiting_behind;
        object_release(&waiting->object);
    }
    bool resets = socket->inbox.len || socket_resets_on_close(socket);
    if (socket->mate)
        socket_hang_up(socket->mate, resets ? HANG_UP_RESET : HANG_UP_CLOSE);
    peers_forget(socket);
    queue_clear(&socket->inbox);
    LIST_DROP(&sockets, socket);
}

static void hand_to_kernel(struct socket *socket, int fd, int other_fd) {
    queue_flush(&socket->inbox, other_fd);
    LIST_DROP(&sockets, socket);
    kernel_take_over(&socket->object, fd);
}

/* Only a socket pair can be made real. Any other stays behind in this process. */
static void socket_share(struct object *object) {
    struct socket *socket = (struct socket *)object;
    int fds[2];
    if (socket->family != AF_UNIX || !socket->mate ||
        real(socketpair, AF_UNIX, socket->type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fds) < 0)
        return;
    hand_to_kernel(socket->mate, fds[1], fds[0]);
    hand_to_kernel(socket, fds[0], fds[1]);
}

const struct object_type socket_type = {
    .format = S_IFSOCK,
    .read = socket_read,
    .write = socket_write,
    .poll = socket_poll,
    .unread = socket_unread,
    .close = socket_close,
    .share = socket_share,
};

struct socket *socket_new(int family, int type, int flags) {
    struct socket *socket = NEW_OBJECT(struct socket, &socket_type, O_RDWR | flags);
    socket->family = family;
    socket->type = socket->asked_type = type;
    socket->transport = family == AF_UNIX     ? CHANNEL_UNIX
                        : type == SOCK_STREAM ? CHANNEL_TCP
                                              : CHANNEL_UDP;
    socket->maker = identity_credentials();
    socket->is_helpers = self->is_helper;
    LIST_APPEND(&sockets, socket);
    return socket;
}
