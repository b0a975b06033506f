#include "engine/queue.h"

enum { MIN_TURN_CASES = 24, MAX_TURN_CASES = 256 };

void queue_free(struct queue *queue) {
    VEC_FREE(&queue->entries);
}

bool entry_is_pending(const struct node *node) {
    return node->turns == 0 && node->merit != MERIT_NONE;
}

static bool is_favoured(const struct node *node) {
    return node->owned_edges > 0 || node->merit == MERIT_STATE || node->seed;
}

void queue_add(struct queue *queue, struct node *node, enum merit merit) {
    node->queue = queue;
    node->merit = merit;
    node->cycle = queue->cycles;
    node->case_ns = node->cost_ns;
    queue->pending += entry_is_pending(node);
    queue->weight += entry_weight(node);
    VEC_PUSH(&queue->entries, node);
}

size_t queue_turn_cases(uint64_t case_ns) {
    return MAX((size_t)MIN_TURN_CASES, MIN((size_t)MAX_TURN_CASES, TURN_NS / (case_ns + 1)));
}

double entry_weight(const struct node *node) {
    static const double first_turn[] = {[MERIT_HITS] = 3, [MERIT_EDGE] = 48, [MERIT_STATE] = 96};
    if (!node->queue || node->parent->after.ended)
        return 0;
    double weight = is_favoured(node) ? 4 : node->heirs ? 1.5 : node->merit ? 0.5 : 0.1;
    if (entry_is_pending(node))
        weight = first_turn[node->merit];
    else if (node->cycle <= node->queue->cycles)
        weight *= 2;
    if (!is_favoured(node))
        weight *= 1024 / (1024.0 + (double)node->step.data.len);
    if (node->fields.message)
        weight *= node->fields.message->weight;
    if (node->case_ns > TURN_NS / MIN_TURN_CASES)
        weight *= (double)TURN_NS / MIN_TURN_CASES / (double)node->case_ns;
    return weight / (4.0 + node->dry_turns);
}

struct node *entry_draw(const struct node_list *nodes, struct rng *rng) {
    /* A long list is sampled, so that a draw costs the same however large the corpus grows. The
     * newest entries always take part. */
    enum { SAMPLE = 192, NEWEST = 32 };
    struct node *drawn = NULL;
    double total = 0;
    for (size_t i = 0; i < MIN(nodes->len, (size_t)SAMPLE); i++) {
        bool in_order = nodes->len <= SAMPLE || i < NEWEST;
        struct node *node =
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

void entry_count_turn(struct node *node, bool found) {
    struct queue *queue = node->queue;
    queue->pending -= entry_is_pending(node);
    queue->turns++;
    node->turns++;
    node->dry_turns = found ? node->dry_turns / 4 : node->dry_turns + 1;
    node->cycle = queue->cycles + 1;
}

void queue_review(struct queue *queue) {
    bool due = false;
    queue->weight = 0;
    VEC_EACH (entry, &queue->entries) {
        double weight = entry_weight(*entry);
        queue->weight += weight;
        due |= weight > 0 && is_favoured(*entry) && (*entry)->cycle <= queue->cycles;
    }
    queue->cycles += !due;
}
