/* Makes a conversation smaller while it keeps some property, by delta debugging.
 *
 * The shrinker proposes smaller conversations, and the caller's predicate says whether each is
 * still as good. It does no I/O and uses no randomness. Minimising a finding and trimming a case
 * for the corpus differ only in their predicate, and in how many attempts they can afford. */
#pragma once

#include "mutate/sequence.h"

struct spec;

struct shrink_attempt {
    const struct talk *talk; /* lasts for the call only */
    size_t edited;           /* the step that was changed, or NO_STEP if steps were dropped */
    size_t needed; /* all of the steps. The predicate lowers it if the last ones played no part */
};

enum shrink_answer {
    SHRINK_ACCEPT, /* it has the property, and becomes the conversation to shrink further */
    SHRINK_REJECT,
    SHRINK_STOP, /* the predicate is not asked again */
};

struct shrink_predicate {
    enum shrink_answer (*test)(void *owner, struct shrink_attempt *attempt);
    void *owner;
};

/* Shrinks a whole conversation until nothing more helps. It drops connections and steps, halves
 * waits, restores described fields to their defaults, and cuts bytes. Then it overwrites the bytes
 * that do not matter with one letter, so that those that do stand out. The conversation still
 * starts with an opening step. `spec` may be NULL. Returns whether any attempt was accepted. */
bool shrink_fully(struct talk *talk, const struct spec *spec, struct shrink_predicate predicate);

/* What shrink_quickly() may take away. */
struct shrink_scope {
    bool drops_steps;  /* any but the last */
    size_t message;    /* the one step whose bytes are cut, or NO_STEP */
    size_t enough_len; /* that message is cut no further once it is this short */
};

/* Takes out only what is likely to go in few attempts: runs of steps, and large pieces from inside
 * one message. The steps may be any part of a conversation. Returns where that message is
 * afterwards, or NO_STEP if it was dropped. */
size_t shrink_quickly(struct talk *talk, const struct spec *spec, struct shrink_scope scope,
                      struct shrink_predicate predicate);
