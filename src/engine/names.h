/* Names and ids that tie one message to another. Code behind a look-up runs only for a name that
 * the target knows, and random bytes never make one. */
#pragma once

#include "engine/candidate.h"

/* A token or field of something that was said before the runner's prefix ends, by either side.
 * Empty if there is none. */
struct view names_recall(struct mutator *mutator);

/* The same for `width` bytes of binary. They are from the same offset if there is a choice. */
struct view names_recall_id(struct mutator *mutator, size_t offset, size_t width);

/* Takes a candidate whose first step says `now` where it said `before`. Its later steps follow
 * suit, some of them several times over, and now and then one takes `now` in place of another word.
 */
void names_carry_on(struct mutator *mutator, struct candidate *candidate, struct view before,
                    struct view now);
