#include "engine/turn.h"

#include "engine/stages/stage.h"

enum {
    CONTINUE_ONE_IN = 8, /* turns have no entry, and only try messages after the prefix */
    BORROW_TRIES = 3,
    CONTINUATION_PART = 4, /* of an entry's cases, how many more are tried after it */
};

/* Finds the message that a round after the runner's prefix starts from: in a harness the waiting
 * flight, and otherwise one that has followed the prefix, or the prefix's own last message again.
 */
static bool find_continuation(struct turn *turn, struct base_message *base) {
    const struct tree_node *prefix = turn->runner->prefix;
    const struct tree_node *next = corpus_draw_continuation(prefix, turn->rng);
    if (turn->corpus->states.harness) {
        *base = base_from_flight(turn->mutator);
        return true;
    }
    if (mutator_may_borrow(turn->mutator) && (!next || !step_is_message(&next->step)))
        next = prefix;
    if (!next || !step_is_message(&next->step))
        return false;
    *base = base_from_node(next);
    return true;
}

/* Takes a round with its prefix, cases and `unexplored` set. */
static bool run_continuation(struct round *round, struct error *err) {
    struct turn *turn = round->turn;
    if (!node_is_live(round->prefix) || round->prefix->depth > TURN_MAX_DEPTH ||
        turn->config->schedule.kind == SCHEDULE_ONLY)
        return true;
    round_begin(round, round->prefix->cost_ns);
    struct base_message base;
    bool ok = stages_run(round, find_continuation(turn, &base) ? &base : NULL, err);
    round_end(round);
    return ok;
}

static bool run_without_entry(struct turn *turn, struct tree_node *prefix, struct error *err) {
    const struct protocol_state *state = prefix->after.state;
    struct round round = {
        turn, ROUND_CONTINUATION, prefix,
        .cases = queue_turn_cases(state->execs ? state->cost_ns / state->execs : prefix->cost_ns),
        .unexplored = prefix->children.len == 0};
    return run_continuation(&round, err);
}

/* Takes a round with its prefix, entry and cases set. */
static bool mutate_entry(struct round *round, struct error *err) {
    struct tree_node *entry = round->entry;
    struct base_message base = base_from_node(entry);
    round_begin(round, entry->case_ns);
    bool ok = stages_run(round, &base, err);
    round_end(round);
    /* Checking and trimming its finds is no cost of the entry's. */
    uint64_t cost_ns = round->totals.finds.count ? round->totals.cases_ns : round->cost_ns;
    if (round->totals.execs)
        entry->case_ns = (entry->case_ns + cost_ns / round->totals.execs) / 2;
    return ok && stages_follow_up(round, err);
}

static bool run_entry(struct turn *turn, struct tree_node *prefix, struct tree_node *entry,
                      struct error *err) {
    size_t cases = queue_turn_cases(entry->case_ns);
    bool is_message = step_is_message(&entry->step);
    bool promising = entry->turns == 0 && entry->novelty >= NOVELTY_EDGE;
    struct round own = {turn, ROUND_ENTRY, prefix, entry, .cases = cases};
    if (is_message && !mutate_entry(&own, err))
        return false;

    struct round after = {turn, ROUND_CONTINUATION, .prefix = entry,
                          .cases = cases / CONTINUATION_PART,
                          .unexplored = promising && entry->children.len == 0};
    if (entry->parent == prefix && (promising || !is_message || rng_one_in(turn->rng, 2)) &&
        !run_continuation(&after, err))
        return false;
    entry_count_turn(entry, own.totals.finds.count || after.totals.finds.count);
    return true;
}

/* Both lists of features are ascending. */
static bool shows_fingerprint(const struct tree_node *entry, const struct result *result) {
    size_t shown = 0;
    for (size_t i = 0; result_sound_steps(result) && i < result->steps[0].feature_count; i++)
        shown += shown < entry->fingerprint_len &&
                 result->steps[0].features[i] == entry->fingerprint[shown];
    return shown == entry->fingerprint_len;
}

/* Copies a borrowed entry that has just been played to below the prefix. NULL if it cannot be. */
static struct tree_node *copy_entry(struct turn *turn, struct tree_node *prefix,
                                    struct tree_node *borrowed) {
    struct admission_request request = {.least_steps = 1,
                                        .novelty = borrowed->novelty,
                                        .changed = 0,
                                        .origin = borrowed,
                                        .slowness = turn->runner->slowness};
    struct tree_node *copy = corpus_admit(turn->corpus, prefix, turn->recording, &request).last;
    if (!copy || !copy->queue)
        return NULL;
    memcpy(copy->fingerprint, borrowed->fingerprint, sizeof copy->fingerprint);
    copy->fingerprint_len = borrowed->fingerprint_len;
    entry_count_turn(borrowed, false);
    return copy;
}

/* Sets *entry to the borrowed entry if it shows the same features after this prefix. A promising
 * one is copied here, so that what follows it can be explored too. */
static bool try_borrowing(struct turn *turn, struct tree_node *prefix, struct tree_node *borrowed,
                          struct tree_node **entry, struct error *err) {
    struct base_message base = base_from_node(borrowed);
    struct case_options options = {CASE_ALL_FEATURES | CASE_ROUGH_PEAKS,
                                   .wanted = borrowed->fingerprint,
                                   .wanted_count = borrowed->fingerprint_len};
    runner_set_prefix(turn->runner, prefix);
    if (!runner_play(turn->runner, &base.step, 1, options, turn->recording, err))
        return false;
    if (!shows_fingerprint(borrowed, &turn->recording->result))
        return true;
    struct execution run = runner_execution(turn->runner, turn->recording);
    run.mutated = true;
    /* A copy would use up a seed's first turn, in which the stages try what they owe to seeds. */
    bool copies = entry_is_pending(borrowed) && borrowed->novelty >= NOVELTY_EDGE &&
                  !borrowed->seed && corpus_new_features(turn->corpus, &run)->len == 0;
    struct tree_node *copy = copies ? copy_entry(turn, prefix, borrowed) : NULL;
    *entry = copy ? copy : borrowed;
    return true;
}

/* Only the `yield` schedule borrows from other states. */
static const struct node_list *borrowable(const struct turn *turn, const struct tree_node *prefix) {
    bool anywhere = turn->config->schedule.kind == SCHEDULE_YIELD && !turn->corpus->states.harness;
    return anywhere ? &turn->corpus->messages : &prefix->after.state->queue.entries;
}

/* One of the prefix's own entries competes with a few from elsewhere, at twice its weight. */
static bool draw_entry(struct turn *turn, struct tree_node *prefix, struct tree_node **entry,
                       struct error *err) {
    struct tree_node *own = *entry = entry_draw(&prefix->children, turn->rng);
    if (!strategies_allow(turn->mutator->strategies, STRATEGY_SEQUENCE))
        return true;
    double own_weight = own ? 2 * entry_weight(own) : 0;
    for (size_t i = 0; i < BORROW_TRIES && *entry == own && !turn_is_stopping(turn); i++) {
        struct tree_node *other = entry_draw(borrowable(turn, prefix), turn->rng);
        if (!other || rng_unit(turn->rng) * (entry_weight(other) + own_weight) < own_weight)
            break;
        if (other->parent == prefix)
            *entry = other;
        else if (other->fingerprint_len && step_is_message(&other->step) &&
                 !try_borrowing(turn, prefix, other, entry, err))
            return false;
    }
    return true;
}

bool turn_run(struct turn *turn, struct tree_node *prefix, struct error *err) {
    struct tree_node *entry = NULL;
    if (!rng_one_in(turn->rng, CONTINUE_ONE_IN) && !draw_entry(turn, prefix, &entry, err))
        return false;
    return entry ? run_entry(turn, prefix, entry, err) : run_without_entry(turn, prefix, err);
}

bool turn_run_entry(struct turn *turn, struct tree_node *entry, struct error *err) {
    return run_entry(turn, entry->parent, entry, err);
}
