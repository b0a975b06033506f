/* The features that the corpus has shown, and for each edge the cheapest node that reaches it. */
#pragma once

#include "engine/tree.h"
#include "exec/executor.h"

/* Starts zeroed but for the executor, which is told of each feature that becomes known. */
struct coverage {
    struct executor *executor;
    VEC(uint8_t) buckets; /* by edge: a bit for each of its known features */
    VEC(struct node *) owners;
    VEC(struct reached_edge {
        uint32_t edge;
        const struct state *state; /* in which the step was taken; NULL before the first */
    }) reached;
    struct map blocks;
    struct map unstable;          /* edges that a case showed and its rerun did not */
    VEC(uint32_t) unstable_edges; /* the same, in the order found */
    size_t edges;
};

void coverage_free(struct coverage *coverage);

/* The best that any of the features would add. */
enum novelty coverage_novelty(const struct coverage *coverage, const uint32_t *features,
                              size_t count);

/* Takes in all the features of a node's step. */
void coverage_add(struct coverage *coverage, struct node *node, const uint32_t *features,
                  size_t count);

/* Gives up on those of the features that are still unknown, so that they stop looking new. An edge
 * that disappoints twice is masked, whatever its count. */
void coverage_mark_unstable(struct coverage *coverage, const uint32_t *features, size_t count);

/* Takes features as known although no conversation has them, so that they lure no more. */
void coverage_mark_seen(struct coverage *coverage, const uint32_t *features, size_t count);

/* From 0 to 1. */
double coverage_stability(const struct coverage *coverage);
