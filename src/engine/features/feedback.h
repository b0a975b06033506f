/* Feedback decides which cases are worth keeping: those with a feature that no earlier one had.
 *
 * As in Centipede, a feature is a number within a domain, and each domain is one kind of signal.
 * This header is for the rest of the engine, which treats all features alike. domain.h is for those
 * who write a domain. */
#pragma once

#include "engine/execution.h"
#include "oracle/set.h"

struct corpus;
struct feature_domain;

struct feature {
    uint64_t id;
    uint32_t domain; /* its row in the table */
    uint32_t step;   /* of the case, which showed it */
    enum novelty novelty;
};

struct feature_list {
    struct feature *items;
    size_t len;
    size_t cap;
};

struct feedback {
    VEC(struct active_domain {
        const struct feature_domain *domain;
        void *self;
        struct map seen; /* unless the domain has a store of its own */
        size_t entries;  /* of the corpus, that are credited to it */
    }) domains;
};

/* A step that is joining the corpus. */
struct admitted_step {
    struct tree_node *node;
    size_t index; /* in its case */
    const struct step_result *result;
    bool added;           /* the tree did not have the node before */
    bool mutated;         /* as in struct execution */
    enum novelty novelty; /* the best that the domains so far have found in it */
};

void feedback_init(struct feedback *feedback, struct oracle_set oracles);
void feedback_free(struct feedback *feedback);

/* Appends the new features of the steps that the target survived, in the order of their domains. */
void feedback_collect(struct corpus *corpus, const struct execution *run, struct feature_list *out);

/* Whether a feature that was collected earlier is still new. */
bool feedback_is_new(const struct corpus *corpus, const struct feature *feature);

/* Whether playing the case again should show the feature again. */
bool feedback_repeats(const struct corpus *corpus, const struct feature *feature);

/* Makes the step's features known, and sets its novelty. `collected` is of its whole case. */
void feedback_learn(struct corpus *corpus, struct admitted_step *step,
                    const struct feature_list *collected);

/* Marks a feature as seen without a corpus entry, so that later cases with it are not new. */
void feedback_mark_seen(struct corpus *corpus, const struct feature *feature);

/* Notes that a case showed a new feature, and did not when it was played again. */
void feedback_mark_unstable(struct corpus *corpus, const struct feature *feature);

/* Counts an entry that was kept for the feature towards its domain's bound. */
void feedback_credit(struct corpus *corpus, const struct feature *feature);

/* How many steps it takes to show all of the features. */
size_t features_step_count(const struct feature_list *features);

bool features_contain(const struct feature_list *features, const struct feature *feature);
