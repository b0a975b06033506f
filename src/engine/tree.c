#include "engine/tree.h"

void tree_free(struct tree *tree) {
    VEC_EACH (node, &tree->nodes) {
        step_free(&(*node)->step);
        instance_free(&(*node)->fields);
        VEC_FREE(&(*node)->children);
        free(*node);
    }
    VEC_FREE(&tree->root.children);
    VEC_FREE(&tree->nodes);
    map_free(&tree->by_hash);
}

struct tree_node *tree_find(const struct tree *tree, const struct tree_node *parent,
                            const struct step *step) {
    const uint32_t *index = map_find(&tree->by_hash, step_hash(step, parent->hash));
    return index ? tree->nodes.items[*index] : NULL;
}

struct tree_node *tree_add(struct tree *tree, struct tree_node *parent, const struct step *step) {
    struct tree_node *node = NEW(struct tree_node);
    node->parent = parent;
    node->step = step_copy(step);
    node->hash = step_hash(step, parent->hash);
    node->sent = parent->sent + step->data.len;
    node->depth = parent->depth + 1;
    map_add(&tree->by_hash, node->hash, (uint32_t)tree->nodes.len);
    VEC_PUSH(&tree->nodes, node);
    VEC_PUSH(&parent->children, node);
    return node;
}

bool node_leads_to(const struct tree_node *ancestor, const struct tree_node *node) {
    while (node->depth > ancestor->depth)
        node = node->parent;
    return node == ancestor;
}

void node_to_talk(const struct tree_node *node, struct talk *talk) {
    VEC_RESERVE(&talk->steps, node->depth);
    struct step *first = talk->steps.items + talk->steps.len;
    talk->steps.len += node->depth;
    for (; node->parent; node = node->parent)
        first[node->depth - 1] = step_copy(&node->step);
}

const struct reply *node_flight(const struct tree_node *node) {
    VEC_EACH (reply, &node->step.replies)
        if (reply->kind == REPLY_FLIGHT_TO_SERVER || reply->kind == REPLY_FLIGHT_TO_CLIENT)
            return reply;
    return NULL;
}

struct view node_input(const struct tree_node *node) {
    const struct reply *flight = node->step.kind == STEP_PASS ? node_flight(node->parent) : NULL;
    return buf_view(flight ? &flight->data : &node->step.data);
}
