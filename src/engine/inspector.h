/* Gives a sample of the conversations the tests that are too dear for every case.
 *
 * Each is played from the target's start and followed by `stop`, so that a crash at shutdown is
 * seen. Then it goes to the oracles that take samples. The sample is the corpus, in the order in
 * which it grew, and the mutations that get more reply for what they send, since a length field
 * that lies often shows in no edge. */
#pragma once

#include "engine/runner.h"

/* Starts zeroed but for the first two members. */
struct inspector {
    struct tree *tree;
    struct runner *runner;

    size_t next_node;
    struct map shapes;       /* of messages and their replies, that have been offered */
    VEC(struct talk) shaped; /* conversations with a new one, the newest last */
    uint64_t inspected;
    uint64_t spent_ns;
    struct recording recording;
};

void inspector_free(struct inspector *inspector);

/* Whether a case is wanted, whose step with that index is a mutation of `origin`. If so, offer it.
 */
bool inspector_wants(struct inspector *inspector, const struct execution *run, size_t index,
                     const struct tree_node *origin);
void inspector_offer(struct inspector *inspector, const struct execution *run);

/* For between two visits, since it may drop every snapshot. It takes its part of `fuzzed_ns`, which
 * is the run so far by turn_meter_ns(). */
MUST_USE bool inspector_run(struct inspector *inspector, uint64_t fuzzed_ns, struct error *err);
