/* Turns the crashes of a run into findings: one for each bug, confirmed, minimised and saved. */
#pragma once

#include "exec/executor.h"
#include "store/run.h"
#include "triage/minimize.h"

struct spec;
struct triage;

/* Borrowed for the triage's whole life. */
struct triage_config {
    struct run *run;
    const struct executor_config *target; /* for clean starts beside the fuzzer's own executor */
    const struct spec *spec;              /* NULL without a description */
    const struct strings *known;          /* folders of findings that do not count as new */
    struct heartbeat heartbeat; /* optional; may call triage_counts() and triage_flush() */
};

struct triage_counts {
    size_t confirmed; /* and not fixed since */
    size_t known;     /* those of the confirmed that do not count as new */
    size_t unconfirmed;
    size_t fixed;
    uint64_t hits;
};

/* Whether the run must end with STATUS_FOUND. */
static inline bool triage_found_new(struct triage_counts counts) {
    return counts.confirmed > counts.known;
}

/* Loads the run's findings and replays each, to mark those that are fixed. */
MUST_USE struct triage *triage_open(const struct triage_config *config, struct error *err);
void triage_free(struct triage *triage);

/* Takes a result that has a crash, and the whole conversation from the target's start that led to
 * it. That is quick for a bug seen before. A new one is saved, confirmed and minimised, and *news
 * is then a line for the user, valid until the next call; otherwise it is NULL. */
MUST_USE bool triage_add(struct triage *triage, const struct talk *talk,
                         const struct result *result, struct moment now, const char **news,
                         struct error *err);

/* Saves the hit counts that have changed. Call it along with run_save_stats(). */
MUST_USE bool triage_flush(struct triage *triage, struct error *err);

struct triage_counts triage_counts(const struct triage *triage);
