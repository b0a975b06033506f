/* A running target with the runtime inside, and the channel to it. */
#pragma once

#include "exec/process/launch.h"
#include "exec/snapshot/probes.h"

#include "../../../runtime/channel.h"

struct link {
    struct channel *channel; /* lasts over restarts */
    int channel_fd;
    struct executor_config config;
    struct launch launch;
    struct probes *probes;
    uint64_t helper_waits;
    bool deaf;               /* it failed to start, at rest beside a listener that it never used */
    struct process *process; /* NULL while the target is not running */
};

/* Prepares all but the process. Call link_close() whatever it returns. */
MUST_USE bool link_open(struct link *link, const struct executor_config *config, struct error *err);
void link_close(struct link *link);

/* Starts the target afresh, and waits until it is the bottom state. */
MUST_USE bool link_start(struct link *link, struct error *err);
void link_stop(struct link *link);

/* Drops the states above `depth`, and runs the cases that are in the channel. Gives false, with the
 * target stopped, if that did not answer. */
MUST_USE bool link_request(struct link *link, size_t depth, size_t cases_len, bool resets);

struct endpoint link_endpoint_from(const struct channel_endpoint *endpoint);
struct channel_endpoint link_endpoint_to(const struct endpoint *endpoint);
