/* yFuzz's schedule. It first fuzzes each state for a fixed time. Then it walks the states depth
 * first, and stays, progresses or regresses with probabilities from coverage and pending entries.
 */
#pragma once

#include "engine/schedule.h"

struct protocol_state *profile_next(struct schedule *schedule, const struct states *states,
                                    struct rng *rng);

/* Whether the current state has used up its queue cycles or its entries. */
bool profile_must_leave(const struct schedule *schedule);
