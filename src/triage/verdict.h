/* Judges a replay against what its file recorded: a refused login must not look like a fixed bug.
 */
#pragma once

#include "play/player.h"
#include "talk/format.h"

enum replay_verdict { REPLAY_PASSED, REPLAY_REPRODUCED, REPLAY_DIFFERENT_CRASH, REPLAY_DIVERGED };

struct judgement {
    enum replay_verdict verdict;
    size_t step;     /* REPLAY_DIVERGED: the first that went otherwise; the greeting is step 0 */
    const char *why; /* REPLAY_DIVERGED */
};

/* `spec` may be NULL. */
struct judgement verdict_judge(const struct spec *spec, const struct talk *recorded,
                               const struct talk_notes *notes, const struct play *play);

/* Under another seed and without a description, verdict_judge() must overlook most of a reply. This
 * tells what is random from what has changed, by playing under further seeds, and may so turn
 * REPLAY_PASSED into REPLAY_DIVERGED. */
MUST_USE bool verdict_cross_examine(struct player *player, const struct talk *recorded,
                                    const struct talk_notes *notes, const struct play *play,
                                    struct judgement *judgement, struct error *err);
