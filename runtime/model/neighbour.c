/* The client as another host on the sandbox's interface. */
#include "base/role.h"
#include "model/socket.h"

enum { LOOPBACK_INDEX = 1 };

static struct socket_address address_of(const struct channel_host *host, uint16_t port) {
    struct socket_address address = address_loopback(host->family, port);
    if (host->family == AF_INET)
        memcpy(&address.v4.sin_addr, host->bytes, sizeof address.v4.sin_addr);
    else
        memcpy(&address.v6.sin6_addr, host->bytes, sizeof address.v6.sin6_addr);
    return address;
}

static const struct channel_link *link_for(int family) {
    return &channel->setup.links[family == AF_INET6];
}

static bool is_at(const struct socket_address *address, const struct channel_host *host) {
    struct socket_address there = address_of(host, address_port(address));
    return host->family && address_equals(address, &there);
}

/* On a loopback, a raw socket would hear its own replies. So its client is always a neighbour. */
bool neighbour_reaches(const struct socket *listener, struct envelope *envelope) {
    const struct channel_host *to = &channel->setup.send_to;
    if (!to->family && listener->transport == CHANNEL_IP)
        to = &link_for(listener->family)->own;
    if (!to->family || listener->family == AF_UNIX)
        return false;
    *envelope = (struct envelope){address_of(&link_for(to->family)->neighbour, 0),
                                  address_of(to, address_port(&listener->local))};
    bool has_connections = socket_is_stream(listener) || listener->transport == CHANNEL_SCTP;
    return socket_is_reached(listener, &envelope->to) &&
           (!has_connections || is_at(&envelope->to, &link_for(to->family)->own));
}

bool neighbour_has(const struct socket_address *address) {
    return is_at(address, &link_for(address->family)->neighbour);
}

unsigned neighbour_interface_of(const struct envelope *envelope) {
    return neighbour_has(&envelope->from) ? link_for(envelope->from.family)->index : LOOPBACK_INDEX;
}

struct socket_address neighbour_answered_from(const struct socket_address *to) {
    const struct channel_host *own = &link_for(to->family)->own;
    return neighbour_overhears(to) && own->family ? address_of(own, address_port(to)) : *to;
}

bool neighbour_overhears(const struct socket_address *to) {
    if (address_is_of_many(to))
        return true;
    struct socket_address loopback = address_loopback(to->family, address_port(to));
    return channel->setup.send_to.family && to->family != AF_UNIX &&
           !address_equals(to, &loopback) && !is_at(to, &link_for(to->family)->own);
}

/* All hosts belong to 224.0.0.1 and ff02::1. */
bool neighbour_is_heard(const struct socket_address *to) {
    static const struct channel_host everyone[] = {{AF_INET, {224, 0, 0, 1}},
                                                   {AF_INET6, {0xff, 2, [15] = 1}}};
    bool is_v4 = to->family == AF_INET;
    if (!address_is_of_many(to) || is_at(to, &everyone[!is_v4]) ||
        (is_v4 && to->v4.sin_addr.s_addr == INADDR_BROADCAST))
        return true;
    for (const struct socket *socket = sockets; socket; socket = socket->next)
        if (socket_has_joined(socket, to))
            return true;
    return false;
}
