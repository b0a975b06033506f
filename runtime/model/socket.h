/* Sockets, all in memory. The other end of one is another of the target's
 * sockets, or a peer that the fuzzer plays. */
#pragma once

#include "model/queue.h"
#include "shared/channel.h"

#include <netinet/in.h>
#include <sys/un.h>

struct socket_address {
    socklen_t len; /* 0 for none */
    union {
        sa_family_t family;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    uint64_t file; /* stands for the one that a Unix address names, under any of its names; or 0 */
};

long address_read(struct socket_address *address, int family, const void *bytes, socklen_t len);
/* Sets `file`, for the calling process. */
void address_find_file(struct socket_address *address);
/* As getsockname() does. `bytes` may be NULL. */
long address_write(const struct socket_address *address, int family, void *bytes, socklen_t *len);
struct socket_address address_loopback(int family, uint16_t port);
struct socket_address address_wildcard(int family, uint16_t port);
/* An IPv4 address as an IPv6 socket sees it. Any other stays as it is. */
struct socket_address address_as(int family, const struct socket_address *address);
uint16_t address_port(const struct socket_address *address);
void address_set_port(struct socket_address *address, uint16_t port);
bool address_is_wildcard(const struct socket_address *address);
bool address_is_of_many(const struct socket_address *address); /* broadcast or multicast */
bool address_equals(const struct socket_address *a, const struct socket_address *b);
/* Whether what is sent to `to` gets to a socket that is bound to `bound`. */
bool address_reaches(const struct socket_address *to, const struct socket_address *bound);

/* Comes before the bytes of each datagram. */
struct envelope {
    struct socket_address from;
    struct socket_address to;
};

struct socket {
    struct object object;
    struct socket *next;
    int family;
    int type;       /* SOCK_DGRAM for any without connections, such as a raw one */
    int asked_type; /* in socket() */
    enum channel_transport transport; /* CHANNEL_ANY for a packet socket */
    struct socket_address local;
    struct socket_address remote;
    const struct option *options;
    struct ucred maker;   /* the process that made it or its listener, or connected it */
    struct ucred partner; /* the same of its mate; zero without one */

    bool is_helpers;
    bool listening; /* for a datagram socket: bound to a port of its own choice */
    bool connected;
    bool input_ended;
    bool output_ended;
    bool partner_is_own;    /* a datagram socket is connected to another of the target's */
    bool other_end_is_done; /* with sending */
    bool other_end_gone;    /* the next write brings a reset */
    bool broken;            /* it has */
    int error;
    bool has_urgent; /* a byte that was sent out of band */
    uint8_t urgent;
    uint32_t refusals; /* writes that found no room, with no read or write between */
    uint32_t watch;    /* what a task that waits to read is watching */

    struct queue inbox;
    struct socket *mate;
    struct peer *peer;
    struct socket *backlog; /* of a listener, chained through `waiting_behind` */
    struct socket *waiting_behind;
};

extern const struct object_type socket_type;
extern struct socket *sockets;

static inline bool socket_is_stream(const struct socket *socket) {
    return socket->type != SOCK_DGRAM;
}

struct socket *socket_new(int family, int type, int flags);
/* Binds a socket that has no address yet. */
void socket_bind_anywhere(struct socket *socket);
/* The socket that a connection or datagram to `to` would reach, or NULL. */
struct socket *socket_find(enum channel_transport transport, int type,
                           const struct socket_address *to, const struct socket_address *from);
bool socket_is_reached(const struct socket *socket, const struct socket_address *to);
/* The server's end of a new connection, waiting to be accepted. */
struct socket *socket_admit(struct socket *listener, const struct envelope *envelope);
void socket_deliver(struct socket *socket, struct io *io, size_t len,
                    const struct envelope *envelope);

enum hang_up { HANG_UP_SHUTDOWN, HANG_UP_CLOSE, HANG_UP_RESET };

/* The other end does this to the socket. */
void socket_hang_up(struct socket *socket, enum hang_up how);

/* Finds the object for a socket call. If that is the kernel's, gives 1 and leaves it to the
 * caller. */
long socket_get(int fd, struct socket **socket);
int socket_option(const struct socket *socket, int level, int name);
/* Gives a socket its address, as bind() does. */
long socket_bind(struct socket *socket, const void *bytes, socklen_t len);
bool socket_has_joined(const struct socket *socket, const struct socket_address *group);
struct ucred socket_credentials(const struct socket *socket); /* of the other end */
bool socket_resets_on_close(const struct socket *socket);

/* Fills in the control messages that the socket has asked for, and hands over the descriptors,
 * which may be NULL. `envelope` is NULL on a stream. `flags` are those of the call. */
void ancillary_give(const struct socket *socket, const struct envelope *envelope,
                    struct msghdr *message, const struct rights *rights, int flags);
/* The size of the datagrams into which a write is to be cut, or 0. `message` may be NULL. */
size_t ancillary_segment_size(const struct socket *socket, const struct msghdr *message);

/* Whether the listener's clients are the neighbour. If so, gives the addresses, but for its port.
 */
bool neighbour_reaches(const struct socket *listener, struct envelope *envelope);
bool neighbour_has(const struct socket_address *address);
unsigned neighbour_interface_of(const struct envelope *envelope);
/* The target's own address, for answering what was sent to this one. */
struct socket_address neighbour_answered_from(const struct socket_address *to);
/* False for a group that no socket has joined. */
bool neighbour_is_heard(const struct socket_address *to);
/* Whether a datagram to this address goes out on the wire. */
bool neighbour_overhears(const struct socket_address *to);

void raw_deliver(struct socket *socket, const void *bytes, size_t len,
                 const struct envelope *envelope);
long raw_write(struct socket *socket, struct io *io);
