/* A target as its users run it: no runtime, real processes, real sockets, real time. It is watched
 * through ptrace, so a fault shows in any thread or child, even if the server catches it. */
#pragma once

#include "exec/executor.h"

struct live;

/* Starts the target and waits until it listens at config->port, or anywhere if that is zeroed. The
 * seed and the date mean nothing here. */
MUST_USE struct live *live_start(const struct executor_config *config, struct error *err);
void live_free(struct live *live);

enum live_patience {
    LIVE_UNTIL_IDLE,  /* every task sleeps */
    LIVE_UNTIL_REPLY, /* and something has come back, since a server may sleep on the way to that */
    LIVE_UNTIL_FAULT, /* and then the target has had a while in which to fail */
};

/* Whether live_step() can do this at all. */
bool live_can_run(const struct step *step);

/* Runs one step. It only ever connects to sockets of the target's own. The result has no features,
 * and lasts until the next call. Any outcome but OUTCOME_IDLE is the target's end. */
MUST_USE const struct result *live_step(struct live *live, const struct step *step,
                                        enum live_patience patience, struct error *err);
