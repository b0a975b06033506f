/* All that the engine has learnt of the target, and the one way in which it grows. */
#pragma once

#include "engine/coverage.h"
#include "engine/execution.h"
#include "engine/states.h"
#include "mutate/sequence.h"
#include "play/recording.h"

struct corpus {
    struct tree tree;
    struct states states;
    struct coverage coverage;
    struct node_list messages;       /* the queued nodes that are messages */
    struct node_list seed_messages;  /* and those of them that are on a seed's path */
    struct node_list novel_messages; /* and those that brought an edge or a state */
    uint16_t seed_flights;           /* the most messages in any seed */
    uint64_t median_ns;              /* the median price of recent cases */
};

/* Why a case is offered. */
struct admission_request {
    size_t least_steps;        /* to keep even if they show nothing new */
    enum novelty novelty;      /* of the last of those */
    size_t changed;            /* the step that was mutated, or NO_STEP */
    const struct node *origin; /* what it was mutated from, or NULL */
    double slowness;           /* scales the steps' estimated costs to the time that they take */
    bool seed;
    bool shared; /* another worker gives it its first turns */
};

/* What came of the offer. */
struct admission {
    struct node *last;    /* NULL if no node was added */
    enum novelty novelty; /* the best among the steps */
    size_t edges;         /* new ones */
};

void corpus_init(struct corpus *corpus, const struct engine_config *config);
void corpus_free(struct corpus *corpus);

/* The best that some features of a step would add. */
enum novelty corpus_values(const struct corpus *corpus, const struct step *step,
                           const uint32_t *features, size_t count);

/* How many steps of a result, run after `prefix`, it takes to show all that is new in it.
 * `mutated` is as for states_find_new(). */
size_t corpus_novel_steps(struct corpus *corpus, const struct node *prefix,
                          const struct step *steps, const struct result *result, bool mutated);

/* Adds the steps of a recording, played after `prefix` with CASE_ALL_FEATURES, up to the last that
 * is new or claimed. */
struct admission corpus_admit(struct corpus *corpus, struct node *prefix,
                              const struct recording *recording,
                              const struct admission_request *request);

void corpus_note_cost(struct corpus *corpus, uint64_t case_ns);

/* Whether to put a step into one more case. A expensive one gets as much time as others, not as
 * many cases. */
bool corpus_affords(const struct corpus *corpus, const struct node *node, struct rng *rng);

/* A message to try in a state, mostly from that state or a seed; NULL while there is none. */
const struct node *corpus_draw_message(const struct corpus *corpus, const struct state *state,
                                       struct rng *rng);

/* A step that has followed the node, or one like it; NULL if there is none. */
const struct node *corpus_draw_continuation(const struct node *node, struct rng *rng);

/* A message that is likely to be valid; NULL while there is none. */
const struct node *corpus_draw_novel(const struct corpus *corpus, struct rng *rng);

/* What follows the node in a seed, or else as corpus_draw_continuation(). */
const struct node *corpus_draw_seed_continuation(const struct node *node, struct rng *rng);
