#include "engine/turn.h"

#include "engine/peers.h"
#include "engine/schedule.h"

enum {
    BORROW_ONE_IN = 8,
    GUEST_TRIES = 3,
    MIN_EDITS = 64,
    LONGEST_BATCH_NS = 250000000, /* nothing can interrupt a batch */
    FIRST_BATCH = 16,
    /* A round is cut off after this many turns' time, or usual cases' if that is longer. */
    LONGEST_ROUND_TURNS = 8,
    LONGEST_ROUND_CASES = 1024,
    SOLVED_CONTINUATIONS = 2, /* a message may be compared only when later ones come */
    MAX_HISTORY = 192,        /* steps after which a conversation is not made longer */
};

/* Some cases after one prefix, which are booked to its state together. */
struct round {
    struct turn *turn;
    struct state *state;
    uint64_t meter_ns;
    uint64_t clock_ns;
};

uint64_t turn_meter(const struct engine_config *config, const struct runner *runner) {
    return config->repeatable ? runner->work_ns : config->now_ns();
}

static uint64_t longest_round_ns(const struct turn *turn) {
    return MAX((uint64_t)LONGEST_ROUND_TURNS * TURN_NS,
               LONGEST_ROUND_CASES * turn->batch->corpus->median_ns);
}

/* `case_ns` is what a case is expected to cost, as far as the state does not tell. */
static struct round round_begin(struct turn *turn, struct node *prefix, uint64_t case_ns) {
    runner_set_prefix(turn->batch->runner, prefix);
    const struct state *state = prefix->after.state;
    uint64_t batch_ns = MIN(longest_round_ns(turn) / 2, (uint64_t)LONGEST_BATCH_NS);
    struct batch *batch = turn->batch;
    batch->case_ns = MAX(state->execs ? state->cost_ns / state->execs : 0, case_ns);
    batch->limit = state->execs ? batch_ns / (batch->case_ns + 1) : FIRST_BATCH;
    batch->totals = (struct batch_totals){0};
    return (struct round){turn, prefix->after.state, turn_meter(turn->config, turn->batch->runner),
                          turn->config->now_ns()};
}

/* Returns the round's cost. */
static uint64_t round_end(const struct round *round) {
    const struct turn *turn = round->turn;
    const struct batch_totals *totals = &turn->batch->totals;
    struct state *state = round->state;
    uint64_t cost_ns = turn_meter(turn->config, turn->batch->runner) - round->meter_ns;
    schedule_credit(state, totals->gain, cost_ns, turn->half_life_ns);
    state->execs += totals->execs;
    state->finds += totals->finds;
    state->crashes += totals->crashes;
    state->elapsed_ns += turn->config->now_ns() - round->clock_ns;
    return cost_ns;
}

static bool has_room(const struct turn *turn) {
    const struct batch *batch = turn->batch;
    return !batch->stopping && batch->totals.execs + batch->len < turn->execs_left &&
           batch->totals.cases_ns < longest_round_ns(turn);
}

static bool solve(struct turn *turn, const struct base_message *base, size_t cases,
                  struct error *err) {
    struct batch *batch = turn->batch;
    if (turn->config->no_comparisons ||
        !strategies_allow(batch->mutator->strategies, STRATEGY_CONTENT))
        return true;
    struct candidate *probe = &batch->probe;
    candidate_plain(probe, base);
    candidate_extend(batch->mutator, probe, SOLVED_CONTINUATIONS);
    if (!batch_play(batch, probe->list.steps.items, probe->list.steps.len,
                    case_with(CASE_COMPARISONS), err))
        return false;
    solver_plan(batch->solver, buf_view(&base->step.data), &batch->take.result,
                batch->runner->prefix->after.state->index, MAX(cases, (size_t)MIN_EDITS),
                batch->mutator->rng);
    VEC_EACH (edit, &batch->solver->edits)
        if (has_room(turn) &&
            candidate_edit(batch->mutator, batch_slot(batch), base, &probe->list, edit) &&
            !batch_add(batch, err))
            return false;
    return batch_flush(batch, err);
}

static bool mutate(struct turn *turn, const struct base_message *base, size_t cases,
                   struct error *err) {
    struct batch *batch = turn->batch;
    for (; cases > 0 && has_room(turn); cases--)
        if (candidate_mutate(batch->mutator, batch_slot(batch), base) && !batch_add(batch, err))
            return false;
    return batch_flush(batch, err);
}

/* Messages from elsewhere, some as they are and some mutated. */
static bool borrow(struct turn *turn, size_t cases, struct error *err) {
    struct batch *batch = turn->batch;
    struct mutator *mutator = batch->mutator;
    const struct node *prefix = batch->runner->prefix;
    for (; cases > 0 && has_room(turn); cases--) {
        const struct node *other =
            rng_one_in(mutator->rng, 4) ? corpus_draw_continuation(prefix, mutator->rng) : NULL;
        if (!other || !step_is_message(&other->step))
            other = corpus_draw_message(batch->corpus, prefix->after.state, mutator->rng);
        if (!other)
            break;
        struct base_message base = base_from_node(other);
        if (rng_one_in(mutator->rng, 2) || !candidate_mutate(mutator, batch_slot(batch), &base))
            candidate_plain(batch_slot(batch), &base);
        if (!batch_add(batch, err))
            return false;
    }
    return batch_flush(batch, err);
}

static bool look_after(struct turn *turn, struct node *prefix, size_t cases, bool first,
                       struct error *err) {
    struct batch *batch = turn->batch;
    if (!node_is_live(prefix) || prefix->depth > MAX_HISTORY ||
        turn->config->schedule.kind == SCHEDULE_ONLY)
        return true;
    struct round round = round_begin(turn, prefix, prefix->cost_ns);
    bool harness = batch->corpus->states.harness;
    bool borrows = !harness && strategies_allow(batch->mutator->strategies, STRATEGY_SEQUENCE);
    const struct node *next = corpus_draw_continuation(prefix, batch->mutator->rng);
    if (borrows && (!next || !step_is_message(&next->step)))
        next = prefix;

    bool done = true;
    if (harness || (next && step_is_message(&next->step))) {
        struct base_message base =
            harness ? base_from_flight(batch->mutator) : base_from_node(next);
        done = (!first || solve(turn, &base, 4 * cases, err)) &&
               (borrows || mutate(turn, &base, cases, err));
    }
    done = done && (!borrows || borrow(turn, cases, err));
    round_end(&round);
    turn->execs_left -= batch->totals.execs;
    return done;
}

/* Other messages, or in a harness the flight that waits. */
static bool turn_after(struct turn *turn, struct node *prefix, struct error *err) {
    const struct state *state = prefix->after.state;
    size_t cases = queue_turn_cases(state->execs ? state->cost_ns / state->execs : prefix->cost_ns);
    return look_after(turn, prefix, cases, prefix->children.len == 0, err);
}

static bool mutate_entry(struct turn *turn, struct node *prefix, struct node *entry, size_t cases,
                         struct error *err) {
    const struct batch_totals *totals = &turn->batch->totals;
    struct round round = round_begin(turn, prefix, entry->case_ns);
    struct base_message base = base_from_node(entry);
    /* Again in the 2nd, 4th, 8th... turn, for the edits that there was no room for. An entry that
     * only runs a loop more often makes the same comparisons as another. */
    bool solves =
        (entry->turns & (entry->turns + 1)) == 0 &&
        (entry->turns || entry->novelty != NOVELTY_MINOR || entry->seed || entry->owned_edges);
    bool done = (!solves || solve(turn, &base, 2 * cases, err)) && mutate(turn, &base, cases, err);
    uint64_t cost_ns = round_end(&round);
    if (totals->finds) /* their reruns are not the entry's cost */
        cost_ns = totals->cases_ns;
    if (totals->execs)
        entry->case_ns = (entry->case_ns + cost_ns / totals->execs) / 2;
    turn->execs_left -= totals->execs;
    return done;
}

static bool play_peer(struct turn *turn, struct node *entry, size_t cases, struct error *err) {
    struct batch *batch = turn->batch;
    struct node *joined = NULL;
    if (entry->depth > MAX_HISTORY ||
        !strategies_allow(batch->mutator->strategies, STRATEGY_SEQUENCE))
        return true;
    if (!peer_join(batch, entry, &joined, err))
        return false;
    if (!joined || !node_is_live(joined))
        return true;
    struct round round = round_begin(turn, joined, entry->case_ns);
    const struct base_message words[] = {
        peer_echo(joined), peer_imitation(joined, &batch->corpus->tree, batch->mutator->rng)};
    bool done = true;
    for (size_t i = 0; done && i < COUNT_OF(words); i++)
        done = solve(turn, &words[i], cases, err) && mutate(turn, &words[i], cases / 2, err);
    round_end(&round);
    turn->execs_left -= batch->totals.execs;
    return done;
}

static bool turn_on_entry(struct turn *turn, struct node *prefix, struct node *entry,
                          struct error *err) {
    const struct batch_totals *totals = &turn->batch->totals;
    size_t cases = queue_turn_cases(entry->case_ns);
    bool promising = entry->turns == 0 && entry->novelty >= NOVELTY_EDGE;
    bool found = false;
    if (step_is_message(&entry->step)) {
        if (!mutate_entry(turn, prefix, entry, cases, err))
            return false;
        found = totals->finds;
        if (entry->parent == prefix && !play_peer(turn, entry, cases / 4, err))
            return false;
    }
    if (entry->parent == prefix &&
        (promising || !step_is_message(&entry->step) || rng_one_in(turn->batch->mutator->rng, 2))) {
        if (!look_after(turn, entry, cases / 4, promising && entry->children.len == 0, err))
            return false;
        found |= totals->finds;
    }
    entry_count_turn(entry, found);
    return true;
}

static bool shows_fingerprint(const struct node *entry, const struct result *result) {
    size_t shown = 0;
    for (size_t i = 0; result_sound_steps(result) && i < result->steps[0].feature_count; i++)
        shown += shown < entry->fingerprint_len &&
                 result->steps[0].features[i] == entry->fingerprint[shown];
    return shown == entry->fingerprint_len;
}

/* Sets *entry to the guest if it does the same after the prefix. A promising one is copied here,
 * since what follows it is still to be seen. */
static bool try_guest(struct turn *turn, struct node *prefix, struct node *guest,
                      struct node **entry, struct error *err) {
    struct batch *batch = turn->batch;
    struct base_message base = base_from_node(guest);
    runner_set_prefix(batch->runner, prefix);
    struct case_options fingerprint = {CASE_ALL_FEATURES, .wanted = guest->fingerprint,
                                       .wanted_count = guest->fingerprint_len};
    if (!batch_play(batch, &base.step, 1, fingerprint, err))
        return false;
    if (!shows_fingerprint(guest, &batch->take.result))
        return true;
    *entry = guest;
    if (!entry_is_pending(guest) || guest->novelty < NOVELTY_EDGE ||
        corpus_novel_steps(batch->corpus, prefix, batch->take.talk.steps.items, &batch->take.result,
                           true))
        return true;
    struct admission_request request = {1, guest->novelty, 0, .origin = guest};
    struct node *copy = corpus_admit(batch->corpus, prefix, &batch->take, &request).last;
    if (copy && copy->queue) {
        memcpy(copy->fingerprint, guest->fingerprint, sizeof copy->fingerprint);
        copy->fingerprint_len = guest->fingerprint_len;
        entry_count_turn(guest, false);
        *entry = copy;
    }
    return true;
}

/* Only `yield` looks beyond the state's own queue. */
static const struct node_list *guests_for(const struct turn *turn, const struct node *prefix) {
    bool anywhere =
        turn->config->schedule.kind == SCHEDULE_YIELD && !turn->batch->corpus->states.harness;
    return anywhere ? &turn->batch->corpus->messages : &prefix->after.state->queue.entries;
}

bool turn_take(struct turn *turn, struct node *prefix, struct error *err) {
    struct rng *rng = turn->batch->mutator->rng;
    if (rng_one_in(rng, BORROW_ONE_IN))
        return turn_after(turn, prefix, err);
    struct node *own = entry_draw(&prefix->children, rng);
    struct node *entry = own;
    double own_weight = own ? entry_weight(own) : 0;
    bool hosts = strategies_allow(turn->batch->mutator->strategies, STRATEGY_SEQUENCE);
    for (size_t i = 0; hosts && i < GUEST_TRIES && entry == own; i++) {
        struct node *guest = entry_draw(guests_for(turn, prefix), rng);
        if (!guest || rng_unit(rng) * (entry_weight(guest) + 2 * own_weight) < 2 * own_weight)
            break;
        if (guest->parent == prefix)
            entry = guest;
        else if (guest->fingerprint_len && step_is_message(&guest->step) &&
                 !try_guest(turn, prefix, guest, &entry, err))
            return false;
    }
    return entry ? turn_on_entry(turn, prefix, entry, err) : turn_after(turn, prefix, err);
}
