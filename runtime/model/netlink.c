/* Routing sockets, with which a server asks about interfaces. A case must not use one that a
 * snapshot holds too, so it gets a new one in its place. That has joined no group, and its answers
 * are made to look as if they were for the old one. */
#include "model/kernel.h"
#include "model/undo.h"

#include <linux/netlink.h>

static uint32_t port_of(int fd) {
    struct sockaddr_nl address = {0};
    real(getsockname, fd, &address, &(socklen_t){sizeof address});
    return address.nl_pid;
}

static int option_of(int fd, int name) {
    int value = -1;
    real(getsockopt, fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

bool netlink_renew(struct object *object) {
    if (option_of(object->real, SO_DOMAIN) != AF_NETLINK ||
        option_of(object->real, SO_PROTOCOL) != NETLINK_ROUTE)
        return false;
    long fd = real(socket, AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0)
        return false;
    object->netlink_port = object->netlink_port ?: port_of(object->real);
    object->real = (int)fd;
    object->opened = undo_opened((int)fd);
    return true;
}

void netlink_readdress(const struct object *object, struct iovec received) {
    char *at = received.iov_base, *end = at + received.iov_len;
    for (struct nlmsghdr *message; at + sizeof *message <= end;
         at += NLMSG_ALIGN(max(message->nlmsg_len, sizeof *message))) {
        message = (struct nlmsghdr *)at;
        message->nlmsg_pid = object->netlink_port;
    }
}
