/* A target as its users run it: no runtime, real processes, real sockets, real time. It is watched
 * through ptrace, so a fault shows in any thread or child, even if the server catches it. */
#pragma once

#include "exec/executor.h"

struct live;
struct live_map;

/* Starts the target and waits until it listens at config->port, or anywhere if that is zeroed. If
 * it connects out instead, it is started again as a client. The date means nothing here.
 *
 * With a map, the target is run for fuzzing: its coverage is measured, its sleeps are cut short,
 * and getrandom() follows the seed. Without one, nothing about it is changed. */
MUST_USE struct live *live_start(const struct executor_config *config, struct live_map *map,
                                 struct error *err);
void live_free(struct live *live);

/* Ends every process of the target and starts it again. The sandbox is built anew, with the
 * helpers in it, only if that is needed. */
MUST_USE bool live_restart(struct live *live, struct error *err);

/* Fills in the listeners, and whether the target is a client. */
void live_describe(const struct live *live, struct target_info *target);
unsigned live_sanitizers(struct live *live);
uint64_t live_sandboxes(const struct live *live);
void live_set_timeout(struct live *live, uint32_t timeout_ms);

enum live_features { LIVE_NO_FEATURES, LIVE_UNKNOWN_FEATURES, LIVE_ALL_FEATURES };

struct live_manner {
    bool awaits_reply;           /* as CASE_AWAITS_REPLY */
    enum live_features features; /* needs a map */
    bool answers; /* connections that the target opens succeed, as under the runtime */
};

/* Whether live_step() can do this at all. */
bool live_can_run(const struct step *step);

/* Runs one step. It only ever connects to sockets of the target's own. The result lasts until the
 * next call. Any outcome but OUTCOME_IDLE is the target's end. */
MUST_USE const struct result *live_step(struct live *live, const struct step *step,
                                        struct live_manner manner, struct error *err);
