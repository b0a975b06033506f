#include "engine/profile.h"

enum { VISITS_PER_UPDATE = 8, NEW_STATE_FACTOR = 4 };

static bool needs_profile(const struct schedule_config *config,
                          const struct protocol_state *state) {
    return state->entry_prefix && state->cost_ns < config->profile_ns &&
           state->execs < config->profile_execs;
}

/* States are profiled in the order of their discovery, from the starting one round. */
static struct protocol_state *next_to_profile(const struct schedule *schedule,
                                              const struct states *states) {
    size_t start = 0;
    for (size_t i = states->list.len; i-- > 0;) {
        const struct tree_node *entry_prefix = states->list.items[i]->entry_prefix;
        if (entry_prefix && entry_prefix->after.messages + 1U == schedule->config.start_flight)
            start = i;
    }
    start += schedule->config.lane;
    for (size_t i = 0; i < states->list.len; i++) {
        struct protocol_state *state = states->list.items[(start + i) % states->list.len];
        if (needs_profile(&schedule->config, state))
            return state;
    }
    return NULL;
}

/* A state's worth is its share of the edges plus its share of the pending entries. */
static void update_worth(struct schedule *schedule, const struct states *states) {
    double edges = 1;
    double pending = 1;
    VEC_EACH (state, &states->list) {
        edges += (double)(*state)->edges;
        pending += (double)(*state)->queue.pending;
    }
    memset(schedule->profile.below, 0, sizeof schedule->profile.below);
    for (size_t i = states->list.len; i-- > 0;) {
        const struct protocol_state *state = states->list.items[i];
        double worth = (double)state->edges / edges + (double)state->queue.pending / pending +
                       0.1 / (double)states->list.len;
        worth *= !state->entry_prefix ? 0 : state->queue.cycles ? 1 : NEW_STATE_FACTOR;
        schedule->profile.worth[i] = worth;
        if (state->origin)
            schedule->profile.below[state->origin->index] += worth + schedule->profile.below[i];
    }
    schedule->profile.known_states = states->list.len;
    schedule->profile.next_update = schedule->visits + VISITS_PER_UPDATE;
}

static double branch_worth(const struct schedule *schedule, const struct protocol_state *state) {
    return schedule->profile.worth[state->index] + schedule->profile.below[state->index];
}

/* Draws one move. Staying is as likely as the state's own worth, progressing as that of a branch
 * below it, and regressing as that of all the rest. NULL stands for the place above all states. */
static struct protocol_state *move(const struct schedule *schedule, const struct states *states,
                                   struct protocol_state *from, struct rng *rng) {
    double total = 0;
    VEC_EACH (state, &states->list)
        total += schedule->profile.worth[(*state)->index];
    double left = rng_unit(rng) * total;
    if (from && (left -= schedule->profile.worth[from->index]) < 0)
        return from;
    VEC_EACH (state, &states->list)
        if ((*state)->origin == from && (left -= branch_worth(schedule, *state)) < 0)
            return *state;
    return from ? from->origin : NULL;
}

static struct protocol_state *walk(struct schedule *schedule, const struct states *states,
                                   struct rng *rng) {
    if (schedule->visits >= schedule->profile.next_update ||
        schedule->profile.known_states != states->list.len)
        update_worth(schedule, states);
    bool forced = profile_must_leave(schedule);
    struct protocol_state *at = forced ? schedule->current->origin : schedule->current;
    if (forced && at && at->entry_prefix)
        return at;
    /* The walk passes through states on its way, and ends where it first draws "stay". */
    for (size_t moves = 0; moves < 64 * (size_t)STATES_MAX; moves++) {
        struct protocol_state *next = move(schedule, states, at, rng);
        if (next && next == at)
            return next;
        at = next;
    }
    return schedule->current && schedule->current->entry_prefix ? schedule->current : NULL;
}

/* A message that showed new code is followed at once into the state after it. */
static struct protocol_state *opened_by_last_visit(const struct schedule *schedule) {
    if (!schedule->current || profile_must_leave(schedule))
        return NULL;
    VEC_EACH (next, &schedule->current->successors) {
        const struct node_list *entries = &(*next)->queue.entries;
        const struct tree_node *newest = entries->len ? entries->items[entries->len - 1] : NULL;
        if (newest && entry_is_pending(newest) && newest->novelty >= NOVELTY_EDGE &&
            (*next)->origin == schedule->current)
            return *next;
    }
    return NULL;
}

struct protocol_state *profile_next(struct schedule *schedule, const struct states *states,
                                    struct rng *rng) {
    struct protocol_state *next = next_to_profile(schedule, states);
    if (!next)
        next = opened_by_last_visit(schedule);
    if (!next)
        next = walk(schedule, states, rng);
    if (next && (next != schedule->current || profile_must_leave(schedule))) {
        schedule->profile.entry_cycles = next->queue.cycles;
        schedule->profile.entry_turns = next->queue.turns;
    }
    return next;
}

bool profile_must_leave(const struct schedule *schedule) {
    const struct protocol_state *state = schedule->current;
    return state && !needs_profile(&schedule->config, state) &&
           (state->queue.cycles - schedule->profile.entry_cycles >= schedule->config.max_cycles ||
            state->queue.turns - schedule->profile.entry_turns >= schedule->config.max_entries);
}
