/* Drafts a description from conversations. docs/seeds.md says what it can find. */
#pragma once

#include "talk/talk.h"

enum {
    DRAFT_MAX_SAMPLES = 4096, /* steps that are studied */
    DRAFT_MAX_BYTES = 16384,  /* a conversation is studied up to its first longer message */
    DRAFT_MAX_KINDS = 256,
    DRAFT_MAX_NODES = 1024, /* names for those */
};

/* Appends the description to `text`, and a few lines on what was found to `summary`. Cuts and joins
 * the conversations' messages where a length field shows that a message is not one write. Returns
 * false if there is no message to learn from. */
MUST_USE bool draft_describe(struct talk *const *talks, size_t count, struct buf *text,
                             struct buf *summary);
