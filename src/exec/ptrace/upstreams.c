#include "exec/ptrace/upstreams.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_UPSTREAMS = 16, BACKLOG = 16 };

/* ip route add local default dev lo */
void upstreams_claim_all_addresses(void) {
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        uint32_t device;
    } request = {
        .header = {sizeof request, RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_CREATE},
        .route = {AF_INET, .rtm_table = RT_TABLE_LOCAL, .rtm_protocol = RTPROT_BOOT,
                  .rtm_scope = RT_SCOPE_HOST, .rtm_type = RTN_LOCAL},
        .attribute = {RTA_LENGTH(sizeof request.device), RTA_OIF},
        .device = if_nametoindex("lo"),
    };
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    send(fd, &request, sizeof request, 0);
    close(fd);
}

static void allow_sharing(int fd) {
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
}

/* Sharing a datagram port would take it from its owner, so only our own successor may. */
static int open_upstream(const struct port *port, bool succeeds_ours) {
    const struct net_address *address = &port->address;
    int fd = socket(address->any.sa_family, port->type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (port->type != SOCK_DGRAM || succeeds_ours)
        allow_sharing(fd);
    if (fd >= 0 && (bind(fd, &address->any, address->len) != 0 ||
                    (port->type != SOCK_DGRAM && listen(fd, BACKLOG) != 0))) {
        close(fd);
        return -1;
    }
    allow_sharing(fd);
    return fd;
}

static bool is_file(const struct port *port) {
    return port->address.any.sa_family == AF_UNIX && port->address.local.sun_path[0];
}

bool upstreams_expect(struct upstreams *upstreams, const struct port *port) {
    VEC_EACH (upstream, &upstreams->list)
        if (upstream->port.type == port->type && upstream->port.address.len == port->address.len &&
            memcmp(&upstream->port.address, &port->address, port->address.len) == 0)
            return true;
    bool allowed = upstreams->anywhere || address_is_loopback(&port->address);
    int fd = allowed && upstreams->list.len < MAX_UPSTREAMS ? open_upstream(port, false) : -1;
    if (fd >= 0)
        VEC_PUSH(&upstreams->list, (struct upstream){fd, *port});
    if (fd >= 0 && is_file(port))
        chmod(port->endpoint.path, ACCESSPERMS);
    return fd >= 0;
}

static struct upstream *first_called(const struct upstreams *upstreams) {
    VEC_EACH (upstream, &upstreams->list)
        if (poll(&(struct pollfd){upstream->fd, POLLIN, 0}, 1, 0) > 0)
            return upstream;
    return NULL;
}

bool upstreams_pending(const struct upstreams *upstreams) {
    return first_called(upstreams);
}

int upstreams_take(struct upstreams *upstreams) {
    struct upstream *upstream = first_called(upstreams);
    if (!upstream)
        return -1;
    if (upstream->port.type != SOCK_DGRAM)
        return accept4(upstream->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    int fd = upstream->fd;
    struct net_address from = {.len = sizeof from.local};
    if (recvfrom(fd, NULL, 0, MSG_PEEK, &from.any, &from.len) >= 0)
        (void)!connect(fd, &from.any, from.len);
    upstream->fd = open_upstream(&upstream->port, true);
    return fd;
}

void upstreams_withdraw(struct upstreams *upstreams) {
    VEC_EACH (upstream, &upstreams->list) {
        if (upstream->fd >= 0)
            close(upstream->fd);
        if (is_file(&upstream->port))
            unlink(upstream->port.endpoint.path);
    }
    upstreams->list.len = 0;
}
