/* A candidate is a case that has yet to run, and the mutator makes one from a base message. Once
 * the buffers of both have grown, that allocates nothing. */
#pragma once

#include "engine/corpus.h"
#include "engine/runner.h"
#include "engine/strategy.h"
#include "mutate/fields.h"
#include "mutate/sequence.h"
#include "mutate/stretch.h"

/* The message that a candidate starts from. It borrows all that it points to. */
struct base_message {
    struct step step;
    const struct instance *fields; /* NULL for plain bytes */
    const struct tree_node *node;  /* where it comes from; NULL if that is not the corpus */
};

/* The steps to run after a prefix. Starts zeroed, and is used for one case after another. */
struct candidate {
    struct step_list list;
    struct case_options options;
    size_t changed;    /* the step whose bytes were mutated, or NO_STEP */
    bool runs_to_end;  /* it has the rest of a conversation and the hang-up */
    bool is_throwaway; /* it is too large to keep, and is charged to no strategy */

    /* Who gets the credit for it. */
    enum strategy strategy;
    const struct message *message;  /* NULL for plain bytes */
    const struct tree_node *origin; /* the node that its first step stands in for, or NULL */

    /* The changed step borrows its bytes from one of these. */
    struct buf bytes;
    struct instance fields;
    struct step finalized;
    bool lacks_layout; /* they are in `fields`, and candidate_finalize() has yet to be called */

    struct talk renamed; /* holds the later steps that were changed to match it */

    /* For the batch. */
    size_t number;               /* for its observer */
    bool sampled;                /* for the plateau */
    struct talk precomputed;     /* holds the steps whose dependent fields were computed ahead */
    bool guessed;                /* it runs with the dependent fields that it came with */
    struct talk suspected_guess; /* its steps, if that guess was wrong and an oracle suspects it */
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
    struct outline outline; /* of a base message */
    struct patch_set patches;
    struct outline other_outline; /* these two are scratch space for any other message */
    struct instance other_fields;
    VEC(struct known_name {
        struct view bytes;
        size_t weight;
    }) names; /* for names.h: those that were said up to `names_prefix` */
    const struct tree_node *names_prefix;
    uint64_t waited_ns; /* what waits have cost, from counted work */
    bool reconnects;    /* the target takes further clients */
};

void mutator_free(struct mutator *mutator);

/* Whether messages from elsewhere may be tried. In a harness only the waiting flight makes sense.
 */
bool mutator_may_borrow(const struct mutator *mutator);

/* Whether the conversation after the prefix is over a stream, and not datagrams or flights. */
bool mutator_is_stream(const struct mutator *mutator);

/* The longest message that can be sent after the prefix. */
size_t mutator_max_len(const struct mutator *mutator);

/* Sets the mutator's `outline`, and returns it. Now and then it ignores the description, which may
 * not show all of a message's structure. */
const struct outline *mutator_outline(struct mutator *mutator, const struct base_message *base);

/* Learns from a candidate that has run, and took `case_ns`. */
void mutator_observe(struct mutator *mutator, const struct candidate *candidate,
                     const struct execution *run, uint64_t case_ns);

struct base_message base_from_node(const struct tree_node *node);

/* In a harness, the flight that waits after the prefix. Valid until the next call. */
struct base_message base_from_flight(struct mutator *mutator);

void candidate_free(struct candidate *candidate);

/* Call after each use. Frees the buffers of an unusually large case, since otherwise every
 * candidate would end up that large. */
void candidate_release(struct candidate *candidate);

/* Starts a candidate as the base message alone, unchanged. */
void candidate_plain(struct candidate *candidate, const struct base_message *base);

/* Starts a candidate as these steps, of which there is at least one. It borrows their bytes. */
void candidate_of_steps(struct candidate *candidate, const struct step *steps, size_t count);

/* After candidate_plain(), these replace the message with what the caller has put into `bytes`, or
 * into `fields`. The fields' lengths, checksums and dependencies are computed again. */
void candidate_use_bytes(const struct mutator *mutator, struct candidate *candidate);
void candidate_use_fields(const struct mutator *mutator, struct candidate *candidate,
                          enum strategy strategy);

/* The same for an edit of an outlined message, which was put into candidate_storage(). */
void candidate_use_edited(const struct mutator *mutator, struct candidate *candidate,
                          const struct outline *outline, enum strategy strategy);

static inline struct edited_message candidate_storage(struct candidate *candidate) {
    return (struct edited_message){&candidate->bytes, &candidate->fields};
}

/* Starts a candidate as the base message with the mutator's patches. False if it is too long. */
MUST_USE bool candidate_patch(struct mutator *mutator, struct candidate *candidate,
                              const struct base_message *base, enum strategy strategy);

/* Starts a candidate as a random mutation. False if no allowed strategy can change the message. */
MUST_USE bool candidate_mutate(struct mutator *mutator, struct candidate *candidate,
                               const struct base_message *base);

/* Appends at most `count` steps that could follow. */
void candidate_extend(struct mutator *mutator, struct candidate *candidate, size_t count);

/* Appends some steps that followed in the seeds, and so are likely to be valid. */
void candidate_follow_seeds(struct mutator *mutator, struct candidate *candidate);

/* Appends the rest of a conversation and the hang-up, unless the candidate has them. */
void candidate_run_to_end(struct mutator *mutator, struct candidate *candidate);

/* Makes the steps fit to be played alone or stored: gives a described step its layout, and cuts off
 * what is too much to send. This allocates, so it is left until it is needed. */
void candidate_finalize(struct candidate *candidate);
