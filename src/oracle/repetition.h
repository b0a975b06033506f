/* The proof of a leak: what the target is left with grows with each repetition of a conversation.
 *
 * A one-time allocation does not grow, and neither does a cache or a pool once it is full. The
 * oracles for blocks and for descriptors differ only in what they ask of this. */
#pragma once

#include "oracle/oracle.h"

enum { REPETITION_PLAYS = 3 };

struct leak_test {
    enum monitor counter;                   /* whose notices tell what is left at each site */
    enum monitor tracer;                    /* whose notice tells where one of those was made */
    uint64_t repetitions[REPETITION_PLAYS]; /* rising */
    uint32_t rest_ms;                       /* after each repetition, for the server's time-outs */
    uint32_t most_missed;                   /* by the counter, in one play */
};

/* What was left at the leaking site after each play. */
struct leak {
    bool proven;
    uint64_t counts[REPETITION_PLAYS];
    uint64_t bytes[REPETITION_PLAYS];
};

/* Appends the conversation, with every client leaving at its end. */
void repetition_add(struct talk *repeated, const struct talk *talk);

/* If a leak is proven, its place goes into the evidence. Fails only if the target cannot be run. */
MUST_USE bool repetition_prove(const struct leak_test *test, struct player *player,
                               const struct observation *seen, struct leak *leak,
                               struct error *err);

/* How much one repetition adds to these amounts, to the nearest whole. */
uint64_t repetition_rise(const struct leak_test *test, const uint64_t amounts[REPETITION_PLAYS]);

/* Appends a row of a table with a column for each play. */
void repetition_format_row(const char *title, const uint64_t amounts[REPETITION_PLAYS],
                           struct buf *out);
