/* Mutation of a field that has a grammar. It replaces or nests one phrase at a time, so a text of
 * the language mostly stays one. */
#pragma once

#include "mutate/bytes.h"
#include "spec/grammar.h"

/* Scratch space that saves allocating for each case. Starts zeroed. */
struct phrase_mutator {
    struct phrase_finder finder;
    struct buf derived;
};

void phrase_mutator_free(struct phrase_mutator *mutator);

/* Derives the whole text anew, or changes a phrase of it: for a new one, for another of the text or
 * the donor, or by nesting it. False, with nothing changed, if it has found no way that fits. */
MUST_USE bool mutate_phrase(struct phrase_mutator *mutator, const struct grammar *grammar,
                            struct buf *text, const struct byte_sources *sources, struct rng *rng);

/* Derives the whole text anew. False, with nothing changed, if that has come out too long. */
MUST_USE bool mutate_anew(struct phrase_mutator *mutator, const struct grammar *grammar,
                          struct buf *text, size_t max_len, struct rng *rng);

/* Leaves a phrase out, or ends the text before one, which a parser may fail to notice. False, with
 * nothing changed, if it has found none. */
MUST_USE bool mutate_omission(struct phrase_mutator *mutator, const struct grammar *grammar,
                              struct buf *text, struct rng *rng);

/* Nests a phrase in the same surroundings over and over, until the text has nearly `len` bytes:
 * "x" becomes "((((x))))" or "a,a,a,a,x". False, with nothing changed, if it has found no phrase of
 * a recursive rule. */
MUST_USE bool mutate_nesting(struct phrase_mutator *mutator, const struct grammar *grammar,
                             struct buf *text, size_t len, struct rng *rng);
