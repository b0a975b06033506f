/* Makes cases. Once its buffers have grown, that allocates nothing. */
#pragma once

#include "engine/corpus.h"
#include "engine/solver.h"
#include "engine/strategy.h"
#include "mutate/fields.h"
#include "mutate/sequence.h"

/* A message to mutate. It borrows all that it points to. */
struct base_message {
    struct step step;
    const struct instance *fields; /* NULL for plain bytes */
    const struct node *node;       /* where it comes from; NULL for a waiting flight */
};

/* One case, to run after a prefix. Starts zeroed. */
struct candidate {
    struct talk precomputed; /* holds the steps whose dependent fields were computed ahead */
    bool is_precomputed;
    struct step_list list;
    size_t changed;   /* the step whose bytes were mutated, or NO_STEP */
    bool runs_to_end; /* it runs on to the end of a conversation */
    enum strategy strategy;
    const struct message *message;
    const struct node *origin;
    const struct edit *edit; /* the comparison that it solves, if that may lead to another */

    /* The changed step's bytes are in one of these. */
    struct buf bytes;
    struct instance fields;
    bool described;
    struct step named;
};

struct mutator {
    const struct corpus *corpus;
    const struct runner *runner; /* for its prefix */
    struct strategies *strategies;
    struct rng *rng;
    struct byte_sources sources;
    struct custom_mutator custom;
    struct field_mutator field_mutator;
    struct instance flight;
    uint64_t waited_ns; /* what waits have cost, from counted work */
    bool reconnects;    /* until the target shows otherwise */
};

void candidate_free(struct candidate *candidate);
/* Between uses: frees what an unusually large case has left, lest every candidate end up that
 * large. */
void candidate_release(struct candidate *candidate);
void mutator_free(struct mutator *mutator);

struct base_message base_from_node(const struct node *node);

/* In a harness, the flight that waits after the prefix. Valid until the next call. */
struct base_message base_from_flight(struct mutator *mutator);

/* The message as it is, alone. */
void candidate_plain(struct candidate *candidate, const struct base_message *base);

/* False if no strategy that is allowed can change the message. */
MUST_USE bool candidate_mutate(struct mutator *mutator, struct candidate *candidate,
                               const struct base_message *base);

/* `probe` is the case whose comparisons gave the edit. False if the edit changes what the allowed
 * strategies may not. */
MUST_USE bool candidate_edit(struct mutator *mutator, struct candidate *candidate,
                             const struct base_message *base, const struct step_list *probe,
                             const struct edit *edit);

/* Appends at most `count` steps that could follow. */
void candidate_extend(struct mutator *mutator, struct candidate *candidate, size_t count);

/* Appends the rest of a conversation and the hang-up, unless the candidate has them. */
void candidate_run_to_end(struct mutator *mutator, struct candidate *candidate);

/* Gives a described step its layout, which it needs in order to be played or stored, and cuts
 * off what is too much to send. */
void candidate_finalize(struct candidate *candidate);
