/* Plays one case, and keeps a copy of all that came of it.
 *
 * This is the one place where a conversation meets a target step by step. A message may hold a
 * token, a port or a checksum that depends on what came before it. So the steps go to the executor
 * in stretches, and the dependent fields at the start of each are computed from the live replies.
 */
#pragma once

#include "exec/executor.h"

struct context;
struct spec;

/* Starts zeroed, and may be used for one case after another. */
struct recording {
    struct talk talk;     /* the steps as they were sent, with their replies */
    struct result result; /* of those that began */
    size_t played;        /* how many steps have been given to the executor */
    struct arena memory;
};

/* Where and how the steps are played. */
struct playing {
    struct executor *executor;
    const struct spec *spec; /* NULL without a description */
    struct context *context; /* with a description: has observed all that came before */
    struct case_options options;
    bool empties_replies; /* records that each reply came, but not its bytes */

    /* Steps that lead from the executor's top state to where the recording begins. They are sent as
     * they are, ahead of the first stretch, and are left out of the recording. */
    const struct step *lead_in;
    size_t lead_in_count;

    /* Optional. Gets the executor's own result of each stretch, which includes the lead-in. */
    void (*after_stretch)(void *owner, const struct result *result);
    void *owner;
};

/* Takes copies of the steps, which must not be the recording's own, without their replies. */
void recording_begin(struct recording *recording, const struct step *steps, size_t count);

/* Plays on until `end` steps have been played or the target has ended. If further steps remain, the
 * target is left waiting for the next call. Fails only if the target cannot be run. */
MUST_USE bool recording_play(struct recording *recording, const struct playing *playing, size_t end,
                             struct error *err);

void recording_free(struct recording *recording);

/* Whether the step has fields that are computed from earlier messages or replies. */
bool step_is_dependent(const struct spec *spec, const struct step *step);
