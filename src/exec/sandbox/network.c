/* Each interface is one end of a veth pair. The other end gives it a carrier, and lies in a second
 * namespace. That has no other way out, and holds nothing but the neighbour's sockets. */
#include "exec/sandbox/network.h"

#include "exec/sandbox/sandbox.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <linux/veth.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    REQUEST_BYTES = 1024,
    CARRIER_LOOKS = 1000,
    CARRIER_LOOK_US = 100,
};

struct route_request {
    _Alignas(struct nlmsghdr) char bytes[REQUEST_BYTES];
};

static struct nlmsghdr *begin_request(struct route_request *request, uint16_t type, int flags) {
    struct nlmsghdr *header = mnl_nlmsg_put_header(request->bytes);
    header->nlmsg_type = type;
    header->nlmsg_flags = (uint16_t)(NLM_F_REQUEST | NLM_F_ACK | flags);
    return header;
}

/* Sets errno if it fails. */
static bool submit(struct mnl_socket *routes, const struct nlmsghdr *header) {
    _Alignas(struct nlmsghdr) char answer[2 * REQUEST_BYTES];
    if (mnl_socket_sendto(routes, header, header->nlmsg_len) < 0)
        return false;
    ssize_t len = mnl_socket_recvfrom(routes, answer, sizeof answer);
    return len > 0 && mnl_cb_run(answer, (size_t)len, 0, 0, NULL, NULL) != MNL_CB_ERROR;
}

static bool bring_up(struct mnl_socket *routes, unsigned index) {
    struct route_request request = {0};
    struct nlmsghdr *header = begin_request(&request, RTM_SETLINK, 0);
    *(struct ifinfomsg *)mnl_nlmsg_put_extra_header(header, sizeof(struct ifinfomsg)) =
        (struct ifinfomsg){.ifi_index = (int)index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    return submit(routes, header);
}

/* The hardware address is a locally administered one, and the same at every start. */
static bool add_pair(struct mnl_socket *far_routes, const char *name, uint8_t number) {
    const uint8_t hardware_address[] = {0x02, 0, 0, 0, 0, (uint8_t)(number + 1)};
    struct route_request request = {0};
    struct nlmsghdr *header = begin_request(&request, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL);
    *(struct ifinfomsg *)mnl_nlmsg_put_extra_header(header, sizeof(struct ifinfomsg)) =
        (struct ifinfomsg){.ifi_index = FIRST_FAR_INDEX + number};
    struct nlattr *link = mnl_attr_nest_start(header, IFLA_LINKINFO);
    mnl_attr_put_strz(header, IFLA_INFO_KIND, "veth");
    struct nlattr *data = mnl_attr_nest_start(header, IFLA_INFO_DATA);
    struct nlattr *near_end = mnl_attr_nest_start(header, VETH_INFO_PEER);
    *(struct ifinfomsg *)mnl_nlmsg_put_extra_header(header, sizeof(struct ifinfomsg)) =
        (struct ifinfomsg){.ifi_index = FIRST_INDEX + number};
    mnl_attr_put_strz(header, IFLA_IFNAME, name);
    mnl_attr_put(header, IFLA_ADDRESS, sizeof hardware_address, hardware_address);
    mnl_attr_put_u32(header, IFLA_NET_NS_PID, (uint32_t)getpid());
    mnl_attr_nest_end(header, near_end);
    mnl_attr_nest_end(header, data);
    mnl_attr_nest_end(header, link);
    return submit(far_routes, header) && bring_up(far_routes, FIRST_FAR_INDEX + number);
}

static bool add_address(struct mnl_socket *routes, unsigned index, const struct host_address *host,
                        unsigned prefix_len) {
    bool is_v4 = host->family == AF_INET;
    struct route_request request = {0};
    struct nlmsghdr *header = begin_request(&request, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE);
    *(struct ifaddrmsg *)mnl_nlmsg_put_extra_header(header, sizeof(struct ifaddrmsg)) =
        (struct ifaddrmsg){.ifa_family = (uint8_t)host->family,
                           .ifa_prefixlen = (uint8_t)prefix_len,
                           .ifa_flags = is_v4 ? 0 : IFA_F_NODAD,
                           .ifa_index = index};
    mnl_attr_put(header, IFA_LOCAL, is_v4 ? sizeof host->v4 : sizeof host->v6, &host->v6);
    if (is_v4 && prefix_len < 31)
        mnl_attr_put_u32(header, IFA_BROADCAST, host->v4.s_addr | htonl(UINT32_MAX >> prefix_len));
    return submit(routes, header);
}

/* The socket executor claims all addresses as local, and this route is the exception to that. */
static void route_to_neighbour(struct mnl_socket *routes, const struct link *link) {
    struct route_request request = {0};
    struct nlmsghdr *header = begin_request(&request, RTM_NEWROUTE, NLM_F_CREATE);
    *(struct rtmsg *)mnl_nlmsg_put_extra_header(header, sizeof(struct rtmsg)) =
        (struct rtmsg){AF_INET, .rtm_dst_len = 32, .rtm_table = RT_TABLE_LOCAL,
                       .rtm_scope = RT_SCOPE_LINK, .rtm_type = RTN_UNICAST};
    mnl_attr_put_u32(header, RTA_DST, link->neighbour.v4.s_addr);
    mnl_attr_put_u32(header, RTA_OIF, FIRST_INDEX + link->number);
    submit(routes, header);
}

static void add_neighbour(struct mnl_socket *routes, struct mnl_socket *far_routes,
                          const struct interfaces *interfaces, int family) {
    struct link link;
    if (!interfaces_link(interfaces, family, &link))
        return;
    add_address(far_routes, FIRST_FAR_INDEX + link.number, &link.neighbour, link.prefix_len);
    if (family == AF_INET)
        route_to_neighbour(routes, &link);
}

static void await_carrier(struct mnl_socket *routes, const char name[IF_NAMESIZE]) {
    struct ifreq question = {0};
    memcpy(question.ifr_name, name, IF_NAMESIZE);
    for (int looks = 0; looks < CARRIER_LOOKS; looks++) {
        if (ioctl(mnl_socket_get_fd(routes), SIOCGIFFLAGS, &question) != 0 ||
            question.ifr_flags & IFF_RUNNING)
            return;
        usleep(CARRIER_LOOK_US);
    }
}

static bool add_interfaces(struct mnl_socket *routes, struct mnl_socket *far_routes,
                           const struct interfaces *interfaces, struct error *err) {
    for (size_t i = 0; i < interfaces->count; i++) {
        const struct interface_address *address = &interfaces->addresses[i];
        uint8_t number = interfaces_number_of(interfaces, address->name);
        if (number == i) {
            if (!add_pair(far_routes, address->name, number) ||
                !bring_up(routes, FIRST_INDEX + number))
                return error_set(
                    err, ERROR_MACHINE, "cannot make the interface %s: %m\n%s", address->name,
                    errno == EOPNOTSUPP
                        ? "It needs the kernel's veth module: run `sudo modprobe veth`."
                        : "Give it another name.");
            await_carrier(routes, address->name);
        }
        if (!add_address(routes, FIRST_INDEX + number, &address->host, address->prefix_len)) {
            struct buf shown = {0};
            int cause = errno;
            interface_format(address, &shown);
            error_set(err, ERROR_INPUT, "the kernel refuses --interface %s: %s", buf_text(&shown),
                      strerror(cause));
            buf_free(&shown);
            return false;
        }
    }
    return true;
}

/* Without these, a link-local address could be used only after a second. */
static void settle_ipv6_at_once(void) {
    struct error ignored;
    (void)!sandbox_write_setting("/proc/sys/net/ipv6/conf/default/accept_dad", "0", &ignored);
    (void)!sandbox_write_setting("/proc/sys/net/ipv6/conf/default/router_solicitations", "0",
                                 &ignored);
}

bool sandbox_network_enter(const struct interfaces *interfaces, int *far_network,
                           struct error *err) {
    settle_ipv6_at_once();
    struct mnl_socket *far_routes = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC), *routes = NULL;
    if (!far_routes || (*far_network = ioctl(mnl_socket_get_fd(far_routes), SIOCGSKNS)) < 0 ||
        unshare(CLONE_NEWNET) != 0 || !(routes = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC)) ||
        !bring_up(routes, if_nametoindex("lo")))
        return error_set(err, ERROR_MACHINE, "cannot make a private network: %m");
    settle_ipv6_at_once();

    /* A kernel may lack veth or IPv6, and most servers miss neither. */
    bool is_asked_for = interfaces->count || interfaces->send_to.family;
    const struct interfaces whole = interfaces_with_default(interfaces);
    bool ok = add_interfaces(routes, far_routes, &whole, is_asked_for ? err : &(struct error){0}) ||
              !is_asked_for;
    add_neighbour(routes, far_routes, interfaces, AF_INET);
    add_neighbour(routes, far_routes, interfaces, AF_INET6);
    mnl_socket_close(routes);
    mnl_socket_close(far_routes);
    /* /proc/sys/net shows the namespace of whoever opens it. */
    return ok && sandbox_write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", err);
}
