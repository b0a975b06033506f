/* Examines a conversation with the care that time-outs and sampled stacks need. */
#pragma once

#include "oracle/examine.h"

/* Plays the conversation as it is. A hang that lies in the loop of the named finding joins its
 * group. With a NULL name, or another loop, it is sampled until its group is that of its own. */
MUST_USE bool reproduce(const struct examiner *examiner, const struct talk *talk, const char *name,
                        struct examination *seen, struct error *err);

static inline bool examination_shows(const struct examination *seen, const char *name) {
    return seen->bug.oracle && bug_is(&seen->bug, name);
}

static inline bool examination_hung(const struct examination *seen) {
    return seen->recording.result.outcome == OUTCOME_HUNG;
}
