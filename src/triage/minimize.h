/* Makes a conversation as small as it can be while it ends in the same group of fault. */
#pragma once

#include "play/player.h"

/* Asked between plays. It may do chores, and returns false when the user wants to stop. */
struct heartbeat {
    bool (*beat)(void *context);
    void *context;
};

static inline bool heartbeat_goes_on(struct heartbeat heartbeat) {
    return !heartbeat.beat || heartbeat.beat(heartbeat.context);
}

/* 0 means no limit. */
struct budget {
    uint64_t plays;
    uint64_t time_ms;
    struct heartbeat heartbeat;
};

struct minimized {
    uint64_t plays;
    bool complete; /* nothing that was tried makes it smaller; false if the budget ran out */
    bool out_of_time;
};

/* Drops steps, restores described fields to their defaults, and shrinks and plains the bytes that
 * are left. `talk` must end in a fault of the named group, and still does afterwards.
 *
 * Dependent fields keep the bytes that they came with. Under another seed than the recorded one
 * they are stale, so the step that fetches a token cannot be dropped by mistake. */
MUST_USE bool minimize_talk(struct player *player, struct talk *talk, const char *name,
                            struct budget budget, struct minimized *done, struct error *err);
