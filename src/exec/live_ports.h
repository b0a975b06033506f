/* Where a live target listens, from /proc. Without the sandbox other programs listen too, and no
 * message may go to one of those. */
#pragma once

#include "exec/live_tasks.h"

#include <sys/socket.h>

struct port {
    struct endpoint endpoint;
    int type; /* SOCK_STREAM and so on */
    struct sockaddr_storage address;
    socklen_t address_len;
};

/* Finds a socket that the tasks hold and `wanted` matches. Its address is loopback unless it is
 * bound to one other address of this machine. */
MUST_USE bool ports_find(const struct tasks *tasks, const struct endpoint *wanted,
                         struct port *port);
