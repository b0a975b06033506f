/* `--executor auto`: checks the fast way to run a target against the slower ones. */
#pragma once

#include "exec/executor.h"

/* Plays some of the conversations on an executor that `config` has started and that is still at
 * depth 0, and on the slower kinds. If they disagree, replaces it with the fastest that gives right
 * results. The first `seed_count` are the user's own, and only those can call for several clients.
 * Appends the reason for the choice to `why`. On failure the executor is still the
 * caller's to free. */
MUST_USE bool executor_vet(struct executor **executor, const struct executor_config *config,
                           const struct talk *const *talks, size_t count, size_t seed_count,
                           struct buf *why, struct error *err);
