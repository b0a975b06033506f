/* Protocol states: what tells them apart, what they are called, and what each has yielded. */
#pragma once

#include "engine/config.h"
#include "engine/execution.h"
#include "engine/queue.h"

enum { STATES_MAX = 512, STATE_MAX_NAME = 128 };

struct protocol_state {
    size_t index;
    char name[STATE_MAX_NAME];
    struct tree_node *entry_prefix; /* the shortest way in that can go on, or NULL */
    struct protocol_state *origin;  /* the state from which it was first entered, or NULL */
    VEC(struct protocol_state *) successors;
    struct entry_queue queue;

    uint64_t visits;
    uint64_t last_visit; /* counted over all states */
    uint64_t execs;
    uint64_t finds;
    uint64_t edges; /* first reached by a message sent in this state */
    uint64_t crashes;
    uint64_t cost_ns;    /* as the schedule counts it */
    uint64_t elapsed_ns; /* by the clock */
    double recent_gain;  /* these two fade together */
    double recent_ns;
};

/* Starts zeroed but for the first four members. */
struct states {
    enum state_signal signal;
    const struct spec *spec;
    bool harness;
    bool no_coverage; /* there is no coverage, so replies are all there is to go by */

    VEC(struct protocol_state *) list;
    struct map by_key;
    struct map classes;  /* how many reply classes each message has */
    struct map refusals; /* by key: whether the description calls it one */
    struct map transitions;
    struct buf label;
};

void states_free(struct states *states);

/* Before its first step a conversation has no state, and that has a name too. */
static inline const char *state_name(const struct protocol_state *state) {
    return state ? state->name : "connecting";
}

/* The class of a step's last reply, such as "230", or a word for the lack of one. Valid until the
 * next call of any of these functions. */
struct view states_reply_class(struct states *states, const struct step_result *result);

/* Whether a case enters a state that is not known yet, or takes a new transition between declared
 * states. If so, gives the first step that does, and a key for what it found. Adds nothing.
 *
 * A mutated message may no longer be what its name says. So in a mutated case, the class of the
 * reply to a described message makes no new state. */
bool states_find_new(struct states *states, const struct execution *run, size_t *index,
                     uint64_t *key);

/* Whether the state or transition with such a key has been added since. */
bool states_know(const struct states *states, uint64_t key);

/* Sets the position after a new node, and adds its state if need be. Returns whether the state or
 * the transition was new. */
bool states_enter(struct states *states, struct tree_node *node, const struct step_result *result,
                  bool mutated);
