/* The few system calls of a live target that the agent has a say in. */
#pragma once

#include "base/rng.h"
#include "exec/net/ports.h"

/* For the process that is about to become the target. From here on, it and its descendants stop for
 * their tracer before they connect or send to an address and, if `seeded`, in getrandom(). */
void calls_watch(bool seeded);

/* For a task in such a stop. Serves getrandom(), and for the others returns true if it has filled
 * in where they lead. */
MUST_USE bool calls_examine(pid_t task, pid_t process, struct rng *rng, struct port *destination);

enum rest {
    REST_WAITS,
    REST_LINGERS, /* for input, but for half a second at most */
    REST_DOZES,   /* for nothing but time */
    REST_OVER,    /* it has just woken */
};

/* How a task that sleeps does so. */
enum rest calls_rest(struct buf *text, pid_t task);

/* For a task that was stopped as it lingered or dozed: makes that end as if its time were up. */
void calls_end_rest(pid_t task);
