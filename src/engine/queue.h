/* The messages that are worth mutating in one state, and which of them comes next. */
#pragma once

#include "base/rng.h"
#include "engine/tree.h"

/* What a turn on one entry should cost. Entries with longer turns get fewer. */
enum { TURN_NS = 4000000 };

/* Starts zeroed. */
struct entry_queue {
    struct node_list entries;
    uint64_t cycles; /* one ends when every favoured entry has had a turn */
    uint64_t turns;
    size_t pending; /* entries that were kept for a reason and have had no turn */
    double weight;  /* of all entries; exact after queue_review() */
};

void queue_free(struct entry_queue *queue);
void queue_add(struct entry_queue *queue, struct tree_node *node, enum novelty novelty);

/* How much a node deserves a turn; 0 unless it is an entry that can be run. */
double entry_weight(const struct tree_node *node);
bool entry_is_pending(const struct tree_node *node);

/* Whether it is a seed's, or the cheapest way to something. */
bool entry_is_favoured(const struct tree_node *node);

/* Draws one of the nodes by weight, or NULL. */
struct tree_node *entry_draw(const struct node_list *nodes, struct rng *rng);

void entry_count_turn(struct tree_node *node, bool found);

/* Weighs the entries, and ends the cycle if no favoured one is due. */
void queue_review(struct entry_queue *queue);

/* How many cases make a turn, when each costs this much. */
size_t queue_turn_cases(uint64_t case_ns);
