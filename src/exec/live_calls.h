/* The few system calls of a live target that the agent has a say in. */
#pragma once

#include "base/rng.h"
#include "exec/live_ports.h"

/* For the process that is about to become the target. From here on, it and its descendants stop for
 * their tracer before they connect or send to an address and, if `seeded`, in getrandom(). */
void calls_watch(bool seeded);

/* For a task in such a stop. Serves getrandom(), and for the others returns true if it has filled
 * in where they lead. */
MUST_USE bool calls_examine(pid_t task, pid_t process, struct rng *rng, struct port *destination);

/* Whether a task that sleeps waits for nothing but time. */
bool calls_dozes(struct buf *text, pid_t task);

/* For a task that was stopped in such a sleep: makes that end as if its time were up. */
void calls_end_doze(pid_t task);
