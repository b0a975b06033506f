/* The settings that the server has accepted, but that have shown no gain with a few probes. They
 * wait for a *group*, which shares a trial with many probes. After that they are idle, and come
 * back in random mixes. */
#pragma once

#include "base/rng.h"
#include "talk/settings.h"

enum { GROUP_SIZE = 32 };

/* Starts zeroed. */
struct reserve {
    struct settings waiting;
    struct settings idle;
};

void reserve_free(struct reserve *reserve);

/* Settings that were accepted together become one, or a group could get either without the other.
 */
void reserve_add(struct reserve *reserve, const struct settings *guess);

/* Takes some of those that wait, of which there must be one. Of two values for a name, one would
 * hide the other. So a group has no rivals within it, and either all of it can be added to
 * `richest` or none. The caller frees it. */
MUST_USE struct settings reserve_take_group(struct reserve *reserve, const struct settings *richest,
                                            struct rng *rng);

/* Idle settings without a rival among themselves or in `richest`, for the caller to free. */
MUST_USE struct settings reserve_mix(struct reserve *reserve, const struct settings *richest,
                                     struct rng *rng);
