/* The whole way from a case to a bug: plays a conversation from the target's start, shows what came
 * of it to the oracles, and has the one that suspects it name and prove the bug. Replaying,
 * confirming and minimising all ask their question through this. */
#pragma once

#include "oracle/oracle.h"
#include "play/player.h"

/* Borrows what it points to. */
struct examiner {
    struct player *player;
    struct symbolizer *symbolizer;
    struct oracle_set oracles;
    bool is_lenient; /* as in struct observation */
};

/* Starts zeroed, and may be used for one conversation after another. */
struct examination {
    struct recording recording;
    struct bug bug;           /* its oracle is NULL if there is none */
    struct evidence evidence; /* for that bug */
    /* An oracle that suspected the conversation, and then showed that it has no such bug. */
    const struct oracle *disproved;
};

/* Fails only if the target cannot be run. */
MUST_USE bool examine(const struct examiner *examiner, const struct talk *talk,
                      struct play_options options, struct examination *examination,
                      struct error *err);

/* The last part of that, for an examination that has a conversation and no bug so far: asks the
 * oracles that take samples. */
MUST_USE bool examine_as_sample(const struct examiner *examiner, struct examination *examination,
                                struct error *err);

/* Appends the evidence for its bug, such as the stack, escaped for a terminal. */
void examination_describe(const struct examination *examination, struct symbolizer *symbolizer,
                          struct buf *out);

void examination_free(struct examination *examination);
