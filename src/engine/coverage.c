#include "engine/coverage.h"

void coverage_free(struct coverage *coverage) {
    VEC_FREE(&coverage->buckets);
    VEC_FREE(&coverage->owners);
    VEC_FREE(&coverage->reached);
    map_free(&coverage->blocks);
    map_free(&coverage->unstable);
    VEC_FREE(&coverage->unstable_edges);
}

static uint8_t bucket_bit(uint32_t feature) {
    return (uint8_t)(1U << feature % FEATURE_BUCKETS);
}

static void learn_all_buckets(struct coverage *coverage, uint32_t edge) {
    coverage->buckets.items[edge] = UINT8_MAX;
    for (uint32_t bucket = 0; bucket < FEATURE_BUCKETS; bucket++)
        executor_mark_known(coverage->executor, edge * FEATURE_BUCKETS + bucket);
}

/* Returns whether the feature was unknown. */
static bool learn(struct coverage *coverage, uint32_t feature) {
    uint32_t edge = feature_edge(feature);
    while (coverage->buckets.len <= edge) {
        VEC_PUSH(&coverage->buckets, 0);
        VEC_PUSH(&coverage->owners, NULL);
    }
    uint8_t *known = &coverage->buckets.items[edge];
    if (*known & bucket_bit(feature))
        return false;
    if (coverage_is_foreign(coverage, edge)) {
        learn_all_buckets(coverage, edge);
        return true;
    }
    if (!*known) {
        struct edge_site site = executor_edge_site(coverage->executor, edge);
        map_add(&coverage->blocks, (uint64_t)site.module << 32 | site.to, 0);
        coverage->edges++;
    }
    *known |= bucket_bit(feature);
    executor_mark_known(coverage->executor, feature);
    return true;
}

/* A node is cheap to fuzz if it is quick, short and early in its conversation. */
static uint64_t fuzzing_cost(const struct tree_node *node) {
    return (uint64_t)node->cost_ns * (node_input(node).len + 32) * (node->depth + 2);
}

void coverage_add(struct coverage *coverage, struct tree_node *node, const uint32_t *features,
                  size_t count) {
    uint64_t cost = fuzzing_cost(node);
    for (size_t i = 0; i < count; i++) {
        learn(coverage, features[i]);
        if (coverage_is_foreign(coverage, feature_edge(features[i])))
            continue;
        struct tree_node **owner = &coverage->owners.items[feature_edge(features[i])];
        /* A small saving is not worth another favoured entry. */
        if (*owner && cost + cost / 4 >= fuzzing_cost(*owner))
            continue;
        if (*owner)
            (*owner)->owned_edges--;
        else
            VEC_PUSH(&coverage->reached,
                     (struct reached_edge){feature_edge(features[i]), node->parent->after.state});
        *owner = node;
        node->owned_edges++;
    }
}

void coverage_mark_seen(struct coverage *coverage, uint32_t feature) {
    learn(coverage, feature);
}

void coverage_mark_unstable(struct coverage *coverage, uint32_t feature) {
    uint32_t edge = feature_edge(feature);
    if (!learn(coverage, feature))
        return;
    if (map_add(&coverage->unstable, edge, 0))
        VEC_PUSH(&coverage->unstable_edges, edge);
    else
        learn_all_buckets(coverage, edge);
}

double coverage_stability(const struct coverage *coverage) {
    return coverage->edges ? 1 - (double)coverage->unstable.len / (double)coverage->edges : 1;
}
