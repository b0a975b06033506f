/* The edges and hit counts that the corpus has shown, and for each edge the cheapest node that
 * reaches it. A feature here is an edge with a bucket, as exec/result.h numbers them. */
#pragma once

#include "engine/config.h"
#include "engine/tree.h"

/* Starts zeroed but for the first two members. */
struct coverage {
    struct executor *executor;      /* is told of each feature that becomes known */
    struct edge_filter filter;      /* an edge that is foreign at first sight is not `reached` */
    VEC(uint8_t) buckets;           /* by edge: a bit for each of its known features */
    VEC(struct tree_node *) owners; /* by edge: the cheapest node that reaches it, or NULL */
    VEC(struct reached_edge {
        uint32_t edge;
        const struct protocol_state *state; /* in which the step was taken; NULL before the first */
    }) reached;                             /* in the order of their first nodes */
    struct map blocks;
    struct map unstable;          /* edges that a case showed and its second run did not */
    VEC(uint32_t) unstable_edges; /* the same, in the order found */
    size_t edges;
};

void coverage_free(struct coverage *coverage);

static inline bool coverage_is_foreign(const struct coverage *coverage, uint32_t edge) {
    return coverage->filter.is_foreign && coverage->filter.is_foreign(coverage->filter.owner, edge);
}

/* NOVELTY_EDGE for a new edge, NOVELTY_MINOR for a new hit count of a known one. */
static inline enum novelty coverage_novelty(const struct coverage *coverage, uint32_t feature) {
    uint32_t edge = feature_edge(feature);
    unsigned known = edge < coverage->buckets.len ? coverage->buckets.items[edge] : 0;
    if (!known)
        return coverage_is_foreign(coverage, edge) ? NOVELTY_MINOR : NOVELTY_EDGE;
    return known >> feature % FEATURE_BUCKETS & 1 ? NOVELTY_NONE : NOVELTY_MINOR;
}

/* Takes in all the features of a node's step. */
void coverage_add(struct coverage *coverage, struct tree_node *node, const uint32_t *features,
                  size_t count);

/* Marks a feature as seen without a node, so that later cases that hit it do not count as new. */
void coverage_mark_seen(struct coverage *coverage, uint32_t feature);

/* The same for a feature that a second run did not show, unless it is known by now. When that has
 * happened twice to one edge, all of its hit counts are marked as seen. */
void coverage_mark_unstable(struct coverage *coverage, uint32_t feature);

/* The part of the edges that have not been unstable, from 0 to 1. */
double coverage_stability(const struct coverage *coverage);
