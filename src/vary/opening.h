/* The steps that most probes of a trial begin with, such as a login. They are often the dearest, so
 * a trial freezes the target after them and plays only the rest of each probe. */
#pragma once

#include "play/recording.h"
#include "vary/repertoire.h"

/* Starts zeroed, but for the first two members. */
struct opening {
    struct executor *executor;
    const struct spec *spec; /* may be NULL */
    size_t len;              /* in steps */
    uint64_t work;           /* of those steps */
    struct context *context;
};

/* Sets the length, and moves the probes that share the opening to `sharing`. One of them stays, as
 * the last of `probes`. Moves none if a snapshot would not pay. */
void opening_choose(struct opening *opening, const struct repertoire *repertoire,
                    struct probe_list *probes, struct probe_list *sharing);

/* Takes the recording of the probe that stayed. Returns whether the target is now frozen. */
bool opening_freeze(struct opening *opening, const struct recording *whole);

/* Records what follows the opening in the conversation. Fails if the target cannot be run. */
MUST_USE bool opening_play_rest(const struct opening *opening, const struct talk *talk,
                                struct recording *recording);

/* Drops the frozen state. Fails if the target cannot be run. */
MUST_USE bool opening_thaw(struct opening *opening);
