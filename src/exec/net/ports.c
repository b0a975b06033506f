#include "exec/net/ports.h"

#include "exec/process/proc.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_DESCRIPTORS = 1 << 16, FIRST_EPHEMERAL_PORT = 32768, LAST_EPHEMERAL_PORT = 60999 };

bool address_is_loopback(const struct net_address *address) {
    return address->any.sa_family == AF_INET
               ? ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
               : address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

static bool name_local(struct port *port) {
    const struct net_address *address = &port->address;
    size_t len = MIN(address->len, sizeof address->local) - offsetof(struct sockaddr_un, sun_path);
    port->endpoint.transport = TRANSPORT_UNIX;
    memcpy(port->endpoint.path, address->local.sun_path, len);
    if (len && !port->endpoint.path[0])
        port->endpoint.path[0] = '@';
    return len;
}

static bool is_of_many_hosts(const struct net_address *address) {
    in_addr_t host = ntohl(address->v4.sin_addr.s_addr);
    return address->any.sa_family == AF_INET ? IN_MULTICAST(host) || host == INADDR_BROADCAST
                                             : address->any.sa_family == AF_INET6 &&
                                                   IN6_IS_ADDR_MULTICAST(&address->v6.sin6_addr);
}

static enum transport transport_of(const struct port *port) {
    if (port->type == SOCK_RAW)
        return TRANSPORT_IP;
    if (port->protocol == IPPROTO_SCTP)
        return TRANSPORT_SCTP;
    return port->type == SOCK_STREAM  ? TRANSPORT_TCP
           : port->type == SOCK_DGRAM ? TRANSPORT_UDP
                                      : TRANSPORT_ANY;
}

static bool name_endpoint(struct port *port) {
    struct net_address *address = &port->address;
    port->endpoint = (struct endpoint){0};
    if (address->len < sizeof address->any.sa_family)
        return false;
    if (address->any.sa_family == AF_UNIX)
        return name_local(port);
    if (address->any.sa_family == AF_INET) {
        if ((port->is_wildcard = address->v4.sin_addr.s_addr == htonl(INADDR_ANY)))
            address->v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    } else if (address->any.sa_family != AF_INET6) {
        return false;
    } else if ((port->is_wildcard = IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr))) {
        address->v6.sin6_addr = in6addr_loopback;
    }
    port->endpoint.transport = transport_of(port);
    port->endpoint.port = port->type == SOCK_RAW
                              ? (uint16_t)port->protocol
                              : ntohs(address->v4.sin_port); /* both families have it there */
    return port->endpoint.port && port->endpoint.transport;
}

bool port_complete(struct port *port) {
    return !is_of_many_hosts(&port->address) && name_endpoint(port);
}

bool port_is_reached(const struct port *port, const struct net_address *to) {
    const struct net_address *bound = &port->address;
    if (bound->any.sa_family != to->any.sa_family)
        return port->is_wildcard && port->is_dual;
    return port->is_wildcard || (to->any.sa_family == AF_INET
                                     ? bound->v4.sin_addr.s_addr == to->v4.sin_addr.s_addr
                                     : IN6_ARE_ADDR_EQUAL(&bound->v6.sin6_addr, &to->v6.sin6_addr));
}

static int option_of(int fd, int name) {
    int value = -1;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static bool awaits_clients(int fd, int type) {
    struct net_address peer;
    return type == SOCK_DGRAM || type == SOCK_RAW
               ? getpeername(fd, &peer.any, &(socklen_t){sizeof peer.local}) != 0
               : option_of(fd, SO_ACCEPTCONN) > 0;
}

static void add_socket(struct ports *ports, pid_t holder, int fd, uint64_t inode) {
    VEC_EACH (old, &ports->list)
        if (old->inode == inode)
            return;
    struct port port = {.type = option_of(fd, SO_TYPE), .inode = inode, .holder = holder};
    int protocol = option_of(fd, SO_PROTOCOL), is_v6_only = true;
    port.protocol = protocol == IPPROTO_MPTCP ? IPPROTO_TCP : protocol;
    getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &is_v6_only, &(socklen_t){sizeof is_v6_only});
    port.is_dual = !is_v6_only;
    port.address.len = sizeof port.address.local;
    if (awaits_clients(fd, port.type) &&
        getsockname(fd, &port.address.any, &port.address.len) == 0 && name_endpoint(&port))
        VEC_PUSH(&ports->list, port);
}

static bool add_if_serial_line(struct ports *ports, pid_t holder, const struct stat *held) {
    struct stat line;
    if (!ports->serial_path || stat(ports->serial_path, &line) != 0 ||
        line.st_rdev != held->st_rdev)
        return false;
    struct port port = {{TRANSPORT_SERIAL}, .inode = held->st_ino, .holder = holder};
    memcpy(port.endpoint.path, ports->serial_path, strnlen(ports->serial_path, ENDPOINT_MAX_PATH));
    VEC_PUSH(&ports->list, port);
    return true;
}

/* Borrowing each descriptor is far quicker than /proc/net, which walks the machine's tables. */
bool ports_add(struct ports *ports, pid_t process) {
    struct buf text = {0};
    uint64_t count = proc_number(proc_read(&text, process, "status"), "\nFDSize:");
    buf_free(&text);
    int handle = (int)syscall(SYS_pidfd_open, process, 0);
    bool any = false;
    for (uint64_t theirs = 0; handle >= 0 && theirs < MIN(count, (uint64_t)MAX_DESCRIPTORS);) {
        int fd = (int)syscall(SYS_pidfd_getfd, handle, theirs++, 0);
        struct stat status = {0};
        if (fd < 0)
            continue;
        if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode)) {
            add_socket(ports, process, fd, status.st_ino);
            any = true;
        }
        any |= S_ISCHR(status.st_mode) && add_if_serial_line(ports, process, &status);
        close(fd);
    }
    if (handle >= 0)
        close(handle);
    return any;
}

bool ports_has_socket(pid_t process) {
    struct ports ports = {0};
    bool has_socket = ports_add(&ports, process);
    VEC_FREE(&ports.list);
    return has_socket;
}

bool ports_holds(pid_t process, uint64_t inode) {
    struct ports ports = {0};
    ports_add(&ports, process);
    bool holds = false;
    VEC_EACH (port, &ports.list)
        holds |= port->inode == inode;
    VEC_FREE(&ports.list);
    return holds;
}

/* Servers open raw sockets of these protocols only on the side. */
static bool is_for_control(int protocol) {
    return protocol == IPPROTO_ICMP || protocol == IPPROTO_IGMP || protocol == IPPROTO_ICMPV6 ||
           protocol == IPPROTO_RAW;
}

static int rank(const struct port *port, const struct endpoint *wanted,
                const struct net_address *send_to) {
    const struct endpoint *actual = &port->endpoint;
    bool ephemeral = actual->transport == TRANSPORT_UDP && actual->port >= FIRST_EPHEMERAL_PORT &&
                     actual->port <= LAST_EPHEMERAL_PORT;
    if (!endpoint_matches(wanted, actual) || (ephemeral && !wanted->port))
        return 0;
    if (actual->transport == TRANSPORT_IP)
        return wanted->transport == TRANSPORT_IP ||
               (!wanted->port && !is_for_control(actual->port));
    if (send_to && port_is_reached(port, send_to) &&
        (port->type == SOCK_DGRAM || !is_of_many_hosts(send_to)))
        return 4;
    int family = port->address.any.sa_family;
    return family == AF_UNIX ? 1 : family == AF_INET6 && wanted->port ? 2 : 3;
}

const struct port *ports_choose(const struct ports *ports, const struct endpoint *wanted) {
    const struct net_address *send_to = ports->send_to.len ? &ports->send_to : NULL;
    const struct port *best = NULL;
    VEC_EACH (port, &ports->list)
        if (rank(port, wanted, send_to) > (best ? rank(best, wanted, send_to) : 0))
            best = port;
    return best;
}

int ports_type_of(pid_t process, int theirs) {
    int fd = proc_borrow_fd(process, theirs);
    int type = option_of(fd, SO_TYPE);
    if (fd >= 0)
        close(fd);
    return type;
}
