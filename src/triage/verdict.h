/* Judges a replay against what its file recorded: a refused login must not look like a fixed bug.
 */
#pragma once

#include "talk/format.h"
#include "triage/player.h"

enum replay_verdict { REPLAY_PASSED, REPLAY_REPRODUCED, REPLAY_DIFFERENT_CRASH, REPLAY_DIVERGED };

struct judgement {
    enum replay_verdict verdict;
    size_t step;     /* REPLAY_DIVERGED: the first that went otherwise; the greeting is step 0 */
    const char *why; /* REPLAY_DIVERGED */
};

/* `spec` may be NULL. */
struct judgement verdict_judge(const struct spec *spec, const struct talk *recorded,
                               const struct talk_notes *notes, const struct play *play);
