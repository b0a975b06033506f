#include "exec/ptrace/offers.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_POSTS = 16, BACKLOG = 16 };

/* ip route add local default dev lo */
void offers_claim_all_addresses(void) {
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
static int open_post(const struct port *port, bool succeeds_ours) {
    const struct address *address = &port->address;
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

bool offers_expect(struct offers *offers, const struct port *port) {
    VEC_EACH (post, &offers->posts)
        if (post->port.type == port->type && post->port.address.len == port->address.len &&
            memcmp(&post->port.address, &port->address, port->address.len) == 0)
            return true;
    bool allowed = offers->anywhere || address_is_loopback(&port->address);
    int fd = allowed && offers->posts.len < MAX_POSTS ? open_post(port, false) : -1;
    if (fd >= 0)
        VEC_PUSH(&offers->posts, (struct post){fd, *port});
    if (fd >= 0 && is_file(port))
        chmod(port->endpoint.path, ACCESSPERMS);
    return fd >= 0;
}

static struct post *first_called(const struct offers *offers) {
    VEC_EACH (post, &offers->posts)
        if (poll(&(struct pollfd){post->fd, POLLIN, 0}, 1, 0) > 0)
            return post;
    return NULL;
}

bool offers_pending(const struct offers *offers) {
    return first_called(offers);
}

int offers_take(struct offers *offers) {
    struct post *post = first_called(offers);
    if (!post)
        return -1;
    if (post->port.type != SOCK_DGRAM)
        return accept4(post->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    int fd = post->fd;
    struct address from = {.len = sizeof from.local};
    if (recvfrom(fd, NULL, 0, MSG_PEEK, &from.any, &from.len) >= 0)
        (void)!connect(fd, &from.any, from.len);
    post->fd = open_post(&post->port, true);
    return fd;
}

void offers_withdraw(struct offers *offers) {
    VEC_EACH (post, &offers->posts) {
        if (post->fd >= 0)
            close(post->fd);
        if (is_file(&post->port))
            unlink(post->port.endpoint.path);
    }
    offers->posts.len = 0;
}
