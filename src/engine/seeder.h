/* Brings conversations into the corpus that were not found here: the user's seeds, a description's
 * paths, a saved corpus and other jobs' finds. engine.h has the contracts. */
#pragma once

#include "engine/corpus.h"
#include "engine/engine.h"
#include "engine/runner.h"

/* Starts zeroed but for the first two members. */
struct seeder {
    struct corpus *corpus;
    struct runner *runner;

    struct recording recording;
    struct tree_node *last_prefix; /* where the last conversation left the tree, or NULL */
    uint64_t replayed_ns; /* what a snapshot would have saved since the last one was taken */
    uint64_t slowest_ns;  /* of the conversations that did not end badly */
    size_t paths_added;
    bool prepared;
};

void seeder_free(struct seeder *seeder);

/* Whether seeder_add() would play the conversation, and so move the runner. */
bool seeder_would_play(const struct seeder *seeder, const struct talk *talk, enum arrival arrival);

MUST_USE bool seeder_add(struct seeder *seeder, const struct talk *talk, enum arrival arrival,
                         struct error *err);
MUST_USE bool seeder_prepare(struct seeder *seeder, struct error *err);
