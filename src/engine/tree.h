/* The corpus, as a tree in which conversations share their beginnings. A node is one step. It also
 * stands for the exact prefix that ends in it, which is what a frozen target holds. */
#pragma once

#include "base/map.h"
#include "spec/instance.h"
#include "spec/requirements.h"

struct entry_queue;
struct protocol_state;
struct tree_node;

/* Where a conversation stands after a step. */
struct position {
    struct protocol_state *state;
    uint16_t messages; /* delivered so far */
    uint16_t open;     /* a bit for each connection that can still be written to */
    bool ended;        /* the target is gone */
    bool faulted;      /* a fault has been set on the way */
    uint16_t leaving;  /* the connections on which the client hangs up at the next reply */
};

static inline uint16_t connection_bit(uint8_t connection) {
    return (uint16_t)(1U << ((connection - 1U) % TALK_MAX_CONNECTIONS));
}

/* Why a node was kept, the best reason last. */
enum novelty { NOVELTY_NONE, NOVELTY_MINOR, NOVELTY_EDGE, NOVELTY_STATE };

enum {
    NODE_FINGERPRINT = 6,
    NODE_MAX_SENT = 4 << 20, /* no case starts after a longer prefix, nor sends twice as much */
};

struct node_list {
    struct tree_node **items;
    size_t len;
    size_t cap;
};

struct tree_node {
    struct tree_node *parent; /* NULL for the root, which has no step */
    struct node_list children;
    const struct tree_node
        *continuation;      /* what came next in the conversation that it was made from */
    struct step step;       /* with the replies that it got */
    struct instance fields; /* of node_input(); without a message if no description fits */
    struct position after;
    struct logins logins; /* after the step */
    uint64_t hash;        /* of the prefix */
    uint32_t depth;
    uint64_t sent;    /* bytes in the prefix */
    uint32_t cost_ns; /* its share of the price of the case that it came from */
    bool seed;        /* on a path that the user or the description gave */
    bool peer_probed; /* the target has been asked whether it wants a peer here */

    /* As an entry in the queue of its parent's state. */
    struct entry_queue *queue; /* NULL if it is in none */
    enum novelty novelty;
    uint32_t new_edges;                     /* how many it was the first to reach */
    uint32_t owned_edges;                   /* for how many it is the cheapest node */
    uint32_t held_peaks;                    /* for how many sites it has raised the record last */
    uint32_t novel_descendants;             /* descendants that were kept for an edge or a state */
    uint32_t fingerprint[NODE_FINGERPRINT]; /* some of the features that it was the first to show */
    uint32_t fingerprint_len;
    uint32_t turns;
    uint32_t fruitless_turns; /* since its last find */
    uint64_t cycle;           /* the queue's cycle in which it is next due */
    uint64_t case_ns;         /* what its cases have cost lately */
    double rarity;            /* above 0 if it is the way to code that has run little */
    double counted_weight;    /* its part of the queue's weight */
};

/* Starts zeroed, and must not move. */
struct tree {
    struct tree_node root;
    struct node_list nodes; /* all but the root, oldest first */
    struct map by_hash;
};

void tree_free(struct tree *tree);

/* The child that does the same as `step`, or NULL. */
struct tree_node *tree_find(const struct tree *tree, const struct tree_node *parent,
                            const struct step *step);

/* Adds a copy of a step that tree_find() does not find. */
struct tree_node *tree_add(struct tree *tree, struct tree_node *parent, const struct step *step);

/* True for the node itself too. */
bool node_leads_to(const struct tree_node *ancestor, const struct tree_node *node);

/* Appends copies of the steps from the root to the node. */
void node_to_talk(const struct tree_node *node, struct talk *talk);

/* In a harness, the flight that waits after the node; otherwise NULL. */
const struct reply *node_flight(const struct tree_node *node);

static inline bool step_is_message(const struct step *step) {
    return step->kind == STEP_SEND || step->kind == STEP_PASS;
}

/* The bytes that the target read in this step. */
struct view node_input(const struct tree_node *node);

static inline bool node_has_grammar(const struct tree_node *node) {
    return node && node->fields.message && node->fields.message->has_grammar;
}

/* Whether a further message could be delivered. */
static inline bool node_is_live(const struct tree_node *node) {
    return node->after.open && !node->after.ended && node->sent <= NODE_MAX_SENT;
}
