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
    SOLVED_SEQUELS = 2, /* a message may be compared only when later ones come */
    MAX_HISTORY = 192,  /* steps after which a conversation is not made longer */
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
               LONGEST_ROUND_CASES * turn->batch->corpus->usual_ns);
}

/* `case_ns` is what a case is expected to cost, as far as the state does not tell. */
static struct round round_begin(struct turn *turn, struct node *prefix, uint64_t case_ns) {
    runner_aim(turn->batch->runner, prefix);
    const struct state *state = prefix->after.state;
    uint64_t batch_ns = MIN(longest_round_ns(turn) / 2, (uint64_t)LONGEST_BATCH_NS);
    struct batch *batch = turn->batch;
    batch->case_ns = MAX(state->execs ? state->cost_ns / state->execs : 0, case_ns);
    batch->limit = state->execs ? batch_ns / (batch->case_ns + 1) : FIRST_BATCH;
    batch->harvest = (struct harvest){0};
    return (struct round){turn, prefix->after.state, turn_meter(turn->config, turn->batch->runner),
                          turn->config->now_ns()};
}

/* Returns the round's cost. */
static uint64_t round_end(const struct round *round) {
    const struct turn *turn = round->turn;
    const struct harvest *harvest = &turn->batch->harvest;
    struct state *state = round->state;
    uint64_t cost_ns = turn_meter(turn->config, turn->batch->runner) - round->meter_ns;
    schedule_credit(state, harvest->gain, cost_ns, turn->half_life_ns);
    state->execs += harvest->execs;
    state->finds += harvest->finds;
    state->crashes += harvest->crashes;
    state->elapsed_ns += turn->config->now_ns() - round->clock_ns;
    return cost_ns;
}

static bool has_room(const struct turn *turn) {
    const struct batch *batch = turn->batch;
    return !batch->stopping && batch->harvest.execs + batch->len < turn->execs_left &&
           batch->harvest.price_ns < longest_round_ns(turn);
}

static bool solve(struct turn *turn, const struct material *material, size_t cases,
                  struct error *err) {
    struct batch *batch = turn->batch;
    if (turn->config->no_comparisons ||
        !strategies_allow(batch->maker->strategies, STRATEGY_CONTENT))
        return true;
    struct trial *probe = &batch->probe;
    trial_plain(probe, material);
    trial_go_on(batch->maker, probe, SOLVED_SEQUELS);
    if (!batch_play(batch, probe->draft.steps.items, probe->draft.steps.len,
                    case_with(CASE_COMPARISONS), err))
        return false;
    solver_plan(batch->solver, buf_view(&material->step.data), &batch->take.result,
                batch->runner->prefix->after.state->index, MAX(cases, (size_t)MIN_EDITS),
                batch->maker->rng);
    VEC_EACH (edit, &batch->solver->edits)
        if (has_room(turn) &&
            trial_edit(batch->maker, batch_slot(batch), material, &probe->draft, edit) &&
            !batch_add(batch, err))
            return false;
    return batch_flush(batch, err);
}

static bool mutate(struct turn *turn, const struct material *material, size_t cases,
                   struct error *err) {
    struct batch *batch = turn->batch;
    for (; cases > 0 && has_room(turn); cases--)
        if (trial_mutate(batch->maker, batch_slot(batch), material) && !batch_add(batch, err))
            return false;
    return batch_flush(batch, err);
}

/* Messages from elsewhere, some as they are and some mutated. */
static bool borrow(struct turn *turn, size_t cases, struct error *err) {
    struct batch *batch = turn->batch;
    struct trial_maker *maker = batch->maker;
    const struct node *prefix = batch->runner->prefix;
    for (; cases > 0 && has_room(turn); cases--) {
        const struct node *other =
            rng_one_in(maker->rng, 4) ? corpus_draw_sequel(prefix, maker->rng) : NULL;
        if (!other || !step_is_message(&other->step))
            other = corpus_draw_message(batch->corpus, prefix->after.state, maker->rng);
        if (!other)
            break;
        struct material material = material_of(other);
        if (rng_one_in(maker->rng, 2) || !trial_mutate(maker, batch_slot(batch), &material))
            trial_plain(batch_slot(batch), &material);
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
    bool borrows = !harness && strategies_allow(batch->maker->strategies, STRATEGY_SEQUENCE);
    const struct node *next = corpus_draw_sequel(prefix, batch->maker->rng);
    if (borrows && (!next || !step_is_message(&next->step)))
        next = prefix;

    bool done = true;
    if (harness || (next && step_is_message(&next->step))) {
        struct material material = harness ? material_of_flight(batch->maker) : material_of(next);
        done = (!first || solve(turn, &material, 4 * cases, err)) &&
               (borrows || mutate(turn, &material, cases, err));
    }
    done = done && (!borrows || borrow(turn, cases, err));
    round_end(&round);
    turn->execs_left -= batch->harvest.execs;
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
    const struct harvest *harvest = &turn->batch->harvest;
    struct round round = round_begin(turn, prefix, entry->case_ns);
    struct material material = material_of(entry);
    /* Again in the 2nd, 4th, 8th... turn, for the edits that there was no room for. An entry that
     * only runs a loop more often makes the same comparisons as another. */
    bool solves = (entry->turns & (entry->turns + 1)) == 0 &&
                  (entry->turns || entry->merit != MERIT_HITS || entry->seed || entry->owned_edges);
    bool done =
        (!solves || solve(turn, &material, 2 * cases, err)) && mutate(turn, &material, cases, err);
    uint64_t cost_ns = round_end(&round);
    if (harvest->finds) /* their reruns are not the entry's cost */
        cost_ns = harvest->price_ns;
    if (harvest->execs)
        entry->case_ns = (entry->case_ns + cost_ns / harvest->execs) / 2;
    turn->execs_left -= harvest->execs;
    return done;
}

static bool play_peer(struct turn *turn, struct node *entry, size_t cases, struct error *err) {
    struct batch *batch = turn->batch;
    struct node *joined = NULL;
    if (entry->depth > MAX_HISTORY ||
        !strategies_allow(batch->maker->strategies, STRATEGY_SEQUENCE))
        return true;
    if (!peer_join(batch, entry, &joined, err))
        return false;
    if (!joined || !node_is_live(joined))
        return true;
    struct round round = round_begin(turn, joined, entry->case_ns);
    const struct material words[] = {
        peer_echo(joined), peer_imitation(joined, &batch->corpus->tree, batch->maker->rng)};
    bool done = true;
    for (size_t i = 0; done && i < COUNT_OF(words); i++)
        done = solve(turn, &words[i], cases, err) && mutate(turn, &words[i], cases / 2, err);
    round_end(&round);
    turn->execs_left -= batch->harvest.execs;
    return done;
}

static bool turn_on_entry(struct turn *turn, struct node *prefix, struct node *entry,
                          struct error *err) {
    const struct harvest *harvest = &turn->batch->harvest;
    size_t cases = queue_turn_cases(entry->case_ns);
    bool promising = entry->turns == 0 && entry->merit >= MERIT_EDGE;
    bool found = false;
    if (step_is_message(&entry->step)) {
        if (!mutate_entry(turn, prefix, entry, cases, err))
            return false;
        found = harvest->finds;
        if (entry->parent == prefix && !play_peer(turn, entry, cases / 4, err))
            return false;
    }
    if (entry->parent == prefix &&
        (promising || !step_is_message(&entry->step) || rng_one_in(turn->batch->maker->rng, 2))) {
        if (!look_after(turn, entry, cases / 4, promising && entry->children.len == 0, err))
            return false;
        found |= harvest->finds;
    }
    entry_count_turn(entry, found);
    return true;
}

static bool shows_marks(const struct node *entry, const struct result *result) {
    size_t shown = 0;
    for (size_t i = 0; result_sound_steps(result) && i < result->steps[0].feature_count; i++)
        shown += shown < entry->mark_count && result->steps[0].features[i] == entry->marks[shown];
    return shown == entry->mark_count;
}

/* Sets *entry to the guest if it does the same after the prefix. A promising one is copied here,
 * since what follows it is still to be seen. */
static bool try_guest(struct turn *turn, struct node *prefix, struct node *guest,
                      struct node **entry, struct error *err) {
    struct batch *batch = turn->batch;
    struct material material = material_of(guest);
    runner_aim(batch->runner, prefix);
    struct case_options marks = {CASE_ALL_FEATURES, .wanted = guest->marks,
                                 .wanted_count = guest->mark_count};
    if (!batch_play(batch, &material.step, 1, marks, err))
        return false;
    if (!shows_marks(guest, &batch->take.result))
        return true;
    *entry = guest;
    if (!entry_is_pending(guest) || guest->merit < MERIT_EDGE ||
        corpus_novel_steps(batch->corpus, prefix, batch->take.talk.steps.items, &batch->take.result,
                           true))
        return true;
    struct claim claim = {1, guest->merit, 0, .origin = guest};
    struct node *copy = corpus_admit(batch->corpus, prefix, &batch->take, &claim).last;
    if (copy && copy->queue) {
        memcpy(copy->marks, guest->marks, sizeof copy->marks);
        copy->mark_count = guest->mark_count;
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
    struct rng *rng = turn->batch->maker->rng;
    if (rng_one_in(rng, BORROW_ONE_IN))
        return turn_after(turn, prefix, err);
    struct node *own = entry_draw(&prefix->children, rng);
    struct node *entry = own;
    double own_weight = own ? entry_weight(own) : 0;
    bool hosts = strategies_allow(turn->batch->maker->strategies, STRATEGY_SEQUENCE);
    for (size_t i = 0; hosts && i < GUEST_TRIES && entry == own; i++) {
        struct node *guest = entry_draw(guests_for(turn, prefix), rng);
        if (!guest || rng_unit(rng) * (entry_weight(guest) + 2 * own_weight) < 2 * own_weight)
            break;
        if (guest->parent == prefix)
            entry = guest;
        else if (guest->mark_count && step_is_message(&guest->step) &&
                 !try_guest(turn, prefix, guest, &entry, err))
            return false;
    }
    return entry ? turn_on_entry(turn, prefix, entry, err) : turn_after(turn, prefix, err);
}
