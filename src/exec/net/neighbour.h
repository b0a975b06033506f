/* The client as another host on the sandbox's interface. Its sockets are made in the namespace at
 * the far end of that. */
#pragma once

#include "exec/net/ports.h"
#include "talk/interface.h"

struct neighbour {
    const struct interfaces *interfaces;
    int far_network; /* a descriptor of that namespace, or -1 */
};

struct net_address address_of_host(const struct host_address *host, uint16_t port);

/* Whether the client of this listener is the neighbour. If so, gives where it sends. */
bool neighbour_aim(const struct neighbour *neighbour, const struct port *listener,
                   struct net_address *to);

/* A socket of the neighbour's that can send there, or -1. */
int neighbour_socket(const struct neighbour *neighbour, const struct port *listener,
                     const struct net_address *to);

/* A packet socket that gets all that the target puts on the wire, or -1. */
int neighbour_tap(const struct neighbour *neighbour);

/* Reads a packet from that. If it is a UDP datagram, gives its payload and the port that it is for.
 * Otherwise that port is 0. Returns false if there was no packet. */
bool neighbour_overhear(int tap, struct buf *payload, uint16_t *port);
