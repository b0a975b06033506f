/* Follows conversations that are played outside the engine, and names their states as it would. */
#pragma once

#include "engine/config.h"

struct state_tracker;

/* `spec` may be NULL, and is borrowed. */
MUST_USE struct state_tracker *state_tracker_new(enum state_signal signal, const struct spec *spec);
void state_tracker_free(struct state_tracker *tracker);

/* Call before the first step of each conversation. */
void state_tracker_begin(struct state_tracker *tracker, const struct target_info *target);

/* Takes the conversation's next step, with its replies. Returns the name of the state in which the
 * step was taken, which lasts as long as the tracker. */
const char *state_tracker_step(struct state_tracker *tracker, const struct step *step,
                               const struct step_result *result);
