/* Makes cases. Once its buffers have grown, that allocates nothing. */
#pragma once

#include "engine/corpus.h"
#include "engine/solver.h"
#include "engine/strategy.h"
#include "mutate/fields.h"
#include "mutate/sequence.h"

/* A message to mutate. It borrows all that it points to. */
struct material {
    struct step step;
    const struct instance *fields; /* NULL for plain bytes */
    const struct node *node;       /* where it comes from; NULL for a waiting flight */
};

/* One case, to run after a prefix. Starts zeroed. */
struct trial {
    struct talk foreseen; /* holds the steps whose dependent fields were computed ahead */
    bool is_foreseen;
    struct draft draft;
    size_t changed; /* the step whose bytes were mutated, or SIZE_MAX */
    bool finished;  /* it runs on to the end of a conversation */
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

struct trial_maker {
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

void trial_free(struct trial *trial);
/* Between uses: frees what an unusually large case has left, lest every trial end up that large. */
void trial_shed(struct trial *trial);
void trial_maker_free(struct trial_maker *maker);

struct material material_of(const struct node *node);

/* In a harness, the flight that waits after the prefix. Valid until the next call. */
struct material material_of_flight(struct trial_maker *maker);

/* The message as it is, alone. */
void trial_plain(struct trial *trial, const struct material *material);

/* False if no strategy that is allowed can change the message. */
MUST_USE bool trial_mutate(struct trial_maker *maker, struct trial *trial,
                           const struct material *material);

/* `probe` is the case whose comparisons gave the edit. False if the edit changes what the allowed
 * strategies may not. */
MUST_USE bool trial_edit(struct trial_maker *maker, struct trial *trial,
                         const struct material *material, const struct draft *probe,
                         const struct edit *edit);

/* Appends at most `count` steps that could follow. */
void trial_go_on(struct trial_maker *maker, struct trial *trial, size_t count);

/* Appends the rest of a conversation and the hang-up, unless the trial has them. */
void trial_finish(struct trial_maker *maker, struct trial *trial);

/* Gives a described step its layout, which it needs in order to be played or stored, and cuts
 * off what is too much to send. */
void trial_settle(struct trial *trial);
