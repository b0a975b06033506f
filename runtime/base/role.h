/* What this process is to the executor. */
#pragma once

#include "base/base.h"
#include "shared/channel.h"

enum process_role {
    ROLE_STARTING, /* part of a target that does not wait for a client yet */
    ROLE_DRIVEN,   /* a snapshot or a clone: all that it does must be undone */
    ROLE_SIBLING,  /* started beside the driven process, and left running */
    ROLE_CHILD,    /* started by a case, and killed after it */
};

extern enum process_role role;
extern struct channel *channel;

static inline bool driven(void) {
    return role == ROLE_DRIVEN;
}

/* Maps the channel. Returns false in a program that Backtalk did not start. */
bool role_init(void);

/* Moves a descriptor of the runtime's out of the way of those that an exec passes on. */
int set_aside(long fd);

/* Something happens that rewinding cannot undo, so the next case needs a fresh fork. */
void require_fork(const char *reason);
/* The first such reason in this clone, or NULL. */
const char *fork_reason(void);
void fork_reason_clear(void);
/* Adds to the statistics of the channel. */
void fork_reason_count(const char *reason);

/* Something happens that a fresh fork would see too, so the next case needs a fresh start. */
void require_restart(const char *reason);
