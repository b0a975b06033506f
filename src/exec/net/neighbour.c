#include "exec/net/neighbour.h"

#include <fcntl.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <sched.h>
#include <unistd.h>

struct net_address address_of_host(const struct host_address *host, uint16_t port) {
    if (host->family == AF_INET)
        return (struct net_address){.v4 = {AF_INET, htons(port), host->v4},
                                    .len = sizeof(struct sockaddr_in)};
    return (struct net_address){.v6 = {AF_INET6, htons(port), .sin6_addr = host->v6},
                                .len = sizeof(struct sockaddr_in6)};
}

/* On a loopback, a raw socket would hear its own replies. So its client is always the neighbour. */
bool neighbour_aim(const struct neighbour *neighbour, const struct port *listener,
                   struct net_address *to) {
    int family = listener->address.any.sa_family;
    bool is_raw = listener->endpoint.transport == TRANSPORT_IP;
    if (!neighbour->interfaces || neighbour->far_network < 0)
        return false;
    struct host_address host = neighbour->interfaces->send_to;
    struct link link;
    if ((!host.family && !is_raw) ||
        !interfaces_link(neighbour->interfaces, host.family ?: family, &link))
        return false;
    *to = address_of_host(host.family ? &host : &link.own, is_raw ? 0 : listener->endpoint.port);
    if (to->any.sa_family == AF_INET6)
        to->v6.sin6_scope_id = FIRST_FAR_INDEX + link.number;
    bool is_connected = listener->type != SOCK_DGRAM && !is_raw;
    return port_is_reached(listener, to) &&
           !(is_connected && host_is_of_many(neighbour->interfaces, &host));
}

static int far_socket(const struct neighbour *neighbour, int family, int type, int protocol) {
    int here = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC), fd = -1;
    if (here >= 0 && setns(neighbour->far_network, CLONE_NEWNET) == 0) {
        fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol);
        REQUIRE(setns(here, CLONE_NEWNET) == 0);
    }
    if (here >= 0)
        close(here);
    return fd;
}

int neighbour_socket(const struct neighbour *neighbour, const struct port *listener,
                     const struct net_address *to) {
    struct link link;
    REQUIRE(interfaces_link(neighbour->interfaces, to->any.sa_family, &link));
    int fd = far_socket(neighbour, to->any.sa_family, listener->type, listener->protocol);
    int index = FIRST_FAR_INDEX + link.number;
    struct net_address from = address_of_host(&link.neighbour, 0);
    setsockopt(fd, SOL_SOCKET, SO_BROADCAST, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &index, sizeof index);
    setsockopt(fd, IPPROTO_IP, IP_MULTICAST_TTL, &(int){IPDEFTTL}, sizeof(int));
    setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &(int){IPDEFTTL}, sizeof(int));
    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int));
    (void)!bind(fd, &from.any, from.len);
    return fd;
}

int neighbour_tap(const struct neighbour *neighbour) {
    int tap = far_socket(neighbour, AF_PACKET, SOCK_DGRAM, htons(ETH_P_ALL));
    setsockopt(tap, SOL_PACKET, PACKET_IGNORE_OUTGOING, &(int){1}, sizeof(int));
    return tap;
}

/* What follows the header of a whole UDP packet, or else nothing. */
static struct view udp_part(struct view packet) {
    union {
        struct iphdr v4;
        struct ip6_hdr v6;
    } header = {0};
    memcpy(&header, packet.data, MIN(packet.len, sizeof header));
    if (header.v4.version == IPVERSION && header.v4.protocol == IPPROTO_UDP &&
        !(ntohs(header.v4.frag_off) & (IP_MF | IP_OFFMASK)))
        return view_slice(packet, (size_t)header.v4.ihl * sizeof(uint32_t), SIZE_MAX);
    bool is_udp_6 = header.v4.version == 6 && header.v6.ip6_nxt == IPPROTO_UDP;
    return view_slice(packet, sizeof header.v6, is_udp_6 ? SIZE_MAX : 0);
}

bool neighbour_overhear(int tap, struct buf *payload, uint16_t *port) {
    uint8_t packet[IP_MAXPACKET];
    ssize_t len = recv(tap, packet, sizeof packet, MSG_DONTWAIT);
    if (len < 0)
        return false;
    struct view udp = udp_part(view_of(packet, (size_t)len));
    struct udphdr header = {0};
    if (udp.len >= sizeof header)
        memcpy(&header, udp.data, sizeof header);
    *port = ntohs(header.dest);
    buf_set(payload, view_slice(view_slice(udp, 0, ntohs(header.len)), sizeof header, SIZE_MAX));
    return true;
}
