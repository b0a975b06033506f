/* A domain is one kind of feature. It turns what a case did into numbers, and the engine does the
 * rest: it remembers which are known, plays a case with a new one again, trims it while the number
 * stays, and keeps it.
 *
 * To add a domain, write a file in this folder and give it a row in table.h. */
#pragma once

#include "engine/corpus.h"

struct feature_sink;

/* Gives a feature that a step has shown. `novelty` is what it is worth if it is new, which decides
 * how soon the entry is mutated. NOVELTY_MINOR suits most signals. */
void feature_offer(struct feature_sink *sink, size_t step, uint64_t id, enum novelty novelty);

/* For a domain that remembers its features itself, because more of the engine is built on them than
 * a set could hold. Its collect() offers only new ones. feedback.h has the contracts. */
struct feature_store {
    bool (*is_new)(const struct corpus *corpus, uint64_t id);
    enum novelty (*learn)(struct corpus *corpus, const struct admitted_step *step);
    void (*mark_seen)(struct corpus *corpus, uint64_t id);     /* optional */
    void (*mark_unstable)(struct corpus *corpus, uint64_t id); /* optional */
};

struct feature_domain {
    const char *name;   /* in the statistics */
    const char *oracle; /* unless NULL, it is left out of a run in which this oracle is off */

    /* Unless 0: once so many entries were kept for this domain and no earlier one, it adds no more.
     * A signal that has no natural limit needs this, or it would swamp the corpus. */
    size_t max_entries;

    /* Its features show only in a candidate's first run. Such a case is kept untrimmed. */
    bool first_run_only;

    size_t self_size;                  /* of `self`, which starts zeroed and lasts for the run */
    const struct feature_store *store; /* NULL for most domains */

    /* Offers the features of a case. This runs for every case, so it must be quick. */
    void (*collect)(void *self, struct corpus *corpus, const struct execution *run,
                    struct feature_sink *sink);

    void (*free)(void *self); /* optional; frees what `self` points to */
};
