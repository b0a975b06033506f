/* Replays the findings of earlier starts against the target as it is now. */
#pragma once

#include "triage/registry.h"

/* What is left for the caller to do. Starts zeroed. */
struct recheck {
    /* A conversation that has shown a bug, and that must be confirmed as if the fuzzer had just
     * found it. Without steps if there is none. */
    struct talk to_confirm;
    /* The finding still reproduces and has yet to be minimised, unless the proof is PROOF_NONE. */
    struct confirmation to_minimize;
};

/* Gives the finding its new status, and saves that. */
MUST_USE bool recheck_finding(struct registry *registry, const struct examiner *examiner,
                              uint32_t index, struct recheck *left, struct error *err);
