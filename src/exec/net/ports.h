/* The sockets that a live target's processes hold. Without the sandbox other programs listen too,
 * and no message may go to one of those. */
#pragma once

#include "base/vec.h"
#include "talk/endpoint.h"

#include <netinet/in.h>
#include <sys/un.h>

struct net_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t len;
};

bool address_is_loopback(const struct net_address *address);

struct port {
    struct endpoint endpoint;
    int type;     /* SOCK_STREAM and so on */
    int protocol; /* for socket() */
    struct net_address address;
    bool is_wildcard; /* it was, before port_complete() */
    bool is_dual;     /* an IPv6 socket that takes IPv4 too */
    uint64_t inode;
    pid_t holder; /* the first process in which it was found */
};

/* Starts zeroed. */
struct ports {
    VEC(struct port) list;
    struct net_address send_to; /* unless zeroed, a listener that this reaches is preferred */
    const char
        *serial_path; /* NULL, or a line that counts as a listener while a process has it open */
};

/* Fills in the endpoint from the rest, and makes a wildcard address loopback. Fails for a family
 * that no conversation can name, and for a socket without a name. */
MUST_USE bool port_complete(struct port *port);

/* Whether what is sent to the address gets to this listener. */
bool port_is_reached(const struct port *port, const struct net_address *to);

/* Adds the sockets at which a process awaits clients, unless they are listed. Returns whether it
 * holds any socket at all. */
bool ports_add(struct ports *ports, pid_t process);

bool ports_has_socket(pid_t process);
/* Whether a process awaits clients at the socket with this inode. */
bool ports_holds(pid_t process, uint64_t inode);

/* Clients mostly come over the network, and over IPv4. Among equals, the first one wins. A datagram
 * socket whose port the kernel chose is taken only if it is named. */
const struct port *ports_choose(const struct ports *ports, const struct endpoint *wanted);

/* The type of a process's socket, or -1. */
int ports_type_of(pid_t process, int fd);
