#include "engine/queue.h"

#include <math.h>

enum { MIN_TURN_CASES = 12, MAX_TURN_CASES = 128 };

void queue_free(struct entry_queue *queue) {
    VEC_FREE(&queue->entries);
}

bool entry_is_pending(const struct tree_node *node) {
    return node->turns == 0 && node->novelty != NOVELTY_NONE;
}

bool entry_is_favoured(const struct tree_node *node) {
    return node->owned_edges > 0 || node->held_peaks > 0 || node->novelty == NOVELTY_STATE ||
           node->seed;
}

static void reweigh(struct entry_queue *queue, struct tree_node *node) {
    double former = node->counted_weight;
    node->counted_weight = entry_weight(node);
    queue->weight = fmax(queue->weight - former, 0) + node->counted_weight;
}

void queue_add(struct entry_queue *queue, struct tree_node *node, enum novelty novelty) {
    node->queue = queue;
    node->novelty = novelty;
    node->cycle = queue->cycles;
    node->case_ns = node->cost_ns;
    queue->pending += entry_is_pending(node);
    reweigh(queue, node);
    VEC_PUSH(&queue->entries, node);
}

size_t queue_turn_cases(uint64_t case_ns) {
    return MAX((size_t)MIN_TURN_CASES, MIN((size_t)MAX_TURN_CASES, TURN_NS / (case_ns + 1)));
}

/* An entry's first turn finds about three times as much as a later one, and the more edges the
 * entry brought, the more. A new state with no new edge is mostly old code under another name. */
static double first_turn_weight(const struct tree_node *node) {
    static const double without_edges[] = {
        [NOVELTY_MINOR] = 6, [NOVELTY_EDGE] = 200, [NOVELTY_STATE] = 48};
    if (node->novelty < NOVELTY_EDGE || !node->new_edges)
        return without_edges[node->novelty];
    double bits = log2(2.0 + MIN(node->new_edges, 64U));
    return 300 * bits * sqrt(bits);
}

/* Slower cases make a turn of fewer cases, and in the end a longer turn. */
static double speed_factor(uint64_t case_ns) {
    size_t cases = queue_turn_cases(case_ns);
    return sqrt((double)cases / MAX_TURN_CASES) * TURN_NS /
           (double)MAX(cases * case_ns, (uint64_t)TURN_NS);
}

double entry_weight(const struct tree_node *node) {
    if (!node->queue || node->parent->after.ended)
        return 0;
    double weight = entry_is_favoured(node)   ? 4
                    : node->novel_descendants ? 1.5
                    : node->novelty           ? 0.5
                                              : 0.1;
    if (entry_is_pending(node))
        weight = first_turn_weight(node);
    else if (node->cycle <= node->queue->cycles)
        weight *= 2;
    if (!entry_is_favoured(node))
        weight *= 1024 / (1024.0 + (double)node->step.data.len);
    if (node->fields.message)
        weight *= node->fields.message->weight;
    return weight * (1 + node->rarity) * speed_factor(node->case_ns) /
           (4.0 + node->fruitless_turns);
}

struct tree_node *entry_draw(const struct node_list *nodes, struct rng *rng) {
    /* A long list is sampled, so that a draw costs the same however large the corpus grows. The
     * newest entries always take part. */
    enum { SAMPLE = 192, NEWEST = 32 };
    struct tree_node *drawn = NULL;
    double total = 0;
    for (size_t i = 0; i < MIN(nodes->len, (size_t)SAMPLE); i++) {
        bool in_order = nodes->len <= SAMPLE || i < NEWEST;
        struct tree_node *node =
            nodes->items[in_order ? nodes->len - 1 - i : rng_below(rng, nodes->len)];
        double own = entry_weight(node);
        if (!in_order)
            own *= (double)nodes->len / SAMPLE;
        total += own;
        if (rng_unit(rng) * total < own)
            drawn = node;
    }
    return drawn;
}

void entry_count_turn(struct tree_node *node, bool found) {
    struct entry_queue *queue = node->queue;
    queue->pending -= entry_is_pending(node);
    queue->turns++;
    node->turns++;
    node->fruitless_turns = found ? node->fruitless_turns / 4 : node->fruitless_turns + 1;
    node->cycle = queue->cycles + 1;
    reweigh(queue, node);
}

void queue_review(struct entry_queue *queue) {
    bool due = false;
    queue->weight = 0;
    VEC_EACH (entry, &queue->entries) {
        double weight = (*entry)->counted_weight = entry_weight(*entry);
        queue->weight += weight;
        due |= weight > 0 && entry_is_favoured(*entry) && (*entry)->cycle <= queue->cycles;
    }
    queue->cycles += !due;
}
