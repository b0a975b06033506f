/* Changes two related fields at once. Parsers check each length against the packet, and often not
 * against what it counts, the length around it, or the offset that it is added to. */
#pragma once

#include "mutate/patch.h"

/* Adds one such change to a set that has begun. False if the message has nothing to make one of. */
MUST_USE bool mutate_pair(struct patch_set *set, struct rng *rng);
