#include "engine/round.h"

#include "engine/schedule.h"

enum {
    LONGEST_BATCH_NS = 250000000, /* nothing can interrupt a batch */
    FIRST_BATCH = 16,             /* cases, in a state whose cost is not known yet */
    /* A round is cut off after this many turns' time, or median cases' if that is longer. */
    LONGEST_ROUND_TURNS = 8,
    LONGEST_ROUND_CASES = 1024,
    UNFAVOURED_ONE_IN = 4,
};

static uint64_t longest_round_ns(const struct turn *turn) {
    return MAX((uint64_t)LONGEST_ROUND_TURNS * TURN_NS,
               LONGEST_ROUND_CASES * turn->corpus->median_ns);
}

void round_begin(struct round *round, uint64_t case_ns) {
    struct turn *turn = round->turn;
    const struct protocol_state *state = round->prefix->after.state;
    runner_set_prefix(turn->runner, round->prefix);
    size_t batch_len = FIRST_BATCH;
    if (state->execs) {
        case_ns = MAX(state->cost_ns / state->execs, case_ns);
        batch_len = MIN(longest_round_ns(turn) / 2, (uint64_t)LONGEST_BATCH_NS) / (case_ns + 1);
    }
    batch_begin(turn->batch, batch_len, case_ns);
    round->start_meter_ns = turn_meter_ns(turn);
    round->start_clock_ns = turn->config->now_ns();
    round->start_crashes = turn->runner->reporter->crashes;
}

void round_end(struct round *round) {
    struct turn *turn = round->turn;
    struct protocol_state *state = round->prefix->after.state;
    round->totals = turn->batch->totals;
    round->cost_ns = turn_meter_ns(turn) - round->start_meter_ns;
    turn->execs_left -= round->totals.execs;
    schedule_credit(state, round->totals.finds.gain, round->cost_ns, turn->half_life_ns);
    state->execs += round->totals.execs;
    state->finds += round->totals.finds.count;
    state->crashes += turn->runner->reporter->crashes - round->start_crashes;
    state->elapsed_ns += turn->config->now_ns() - round->start_clock_ns;
}

bool round_has_room(const struct round *round) {
    const struct turn *turn = round->turn;
    const struct batch *batch = turn->batch;
    return !turn_is_stopping(turn) && batch->totals.execs + batch->len < turn->execs_left &&
           batch->totals.cases_ns < longest_round_ns(turn);
}

bool round_has_time_for(const struct round *round, enum strategy strategy) {
    const struct base_message *base = round->base;
    if (!base || (base->node && !entry_is_favoured(base->node) &&
                  !rng_one_in(round->turn->rng, UNFAVOURED_ONE_IN)))
        return false;
    return strategies_have_time(round->turn->mutator->strategies,
                                base->fields ? base->fields->message : NULL, strategy);
}
