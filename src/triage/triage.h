/* Turns the cases that oracles suspect into findings: one for each bug, confirmed, minimised and
 * saved.
 *
 * triage.c decides what is looked at and when. confirm.h finds out whether a bug is real,
 * minimize.h shrinks its conversation, needs.h records what else it depends on, and registry.h
 * keeps the findings. replay.h judges a stored conversation, for `backtalk replay` and for
 * recheck.h, which does so for each finding when a run is resumed. All of them play through
 * oracle/examine.h. */
#pragma once

#include "exec/executor.h"
#include "oracle/oracle.h"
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
    /* Keeps to a tenth of the time, by leaving hangs and minimising to triage_tend(). */
    bool paced;
    /* By clock_now_ms(), or 0: when the run is to end. Work that was put off is begun early enough
     * to be done by then. Only confirming a finding goes on past it, with a warning. */
    uint64_t deadline_ms;
    struct oracle_set oracles; /* as the user chose them */
};

struct triage_counts {
    size_t confirmed; /* and not fixed since */
    size_t known;     /* those of the confirmed that do not count as new */
    size_t unconfirmed;
    size_t inconclusive; /* not known, and a resume could not tell whether they are fixed */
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

/* Takes a case that an oracle suspects, with the whole conversation from the target's start.
 * That is quick for a bug seen before. A new one is confirmed, saved and minimised. */
MUST_USE bool triage_add(struct triage *triage, const struct oracle *oracle,
                         const struct observation *seen, struct moment now, struct error *err);

/* Does a piece of the work that was put off, if its time has come. Call it often. */
MUST_USE bool triage_tend(struct triage *triage, struct error *err);

/* Does all that is left, but minimises for only so long in all. Once the heartbeat has stopped,
 * hangs that still wait are saved as unconfirmed. */
MUST_USE bool triage_finish(struct triage *triage, struct error *err);

/* Lines for the user since the last call, or NULL. Valid until the next call of any function. */
const char *triage_take_news(struct triage *triage);

/* Saves the hit counts that have changed. Call it along with run_save_stats(). */
MUST_USE bool triage_flush(struct triage *triage, struct error *err);

struct triage_counts triage_counts(const struct triage *triage);
