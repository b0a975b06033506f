#include "engine/strategy.h"

/* Once this much has been spent on a message, its record counts for half. */
static const double MEMORY_NS = 1e9;

enum { RANDOM_STRATEGIES = STRATEGY_SEQUENCE + 1 };

/* What each earns for a unit of random mutation's time, once coverage is flat. */
static const double EARNINGS[STRATEGY_COUNT] = {
    [STRATEGY_REPEAT] = 0.35, [STRATEGY_GROW] = 0.3,  [STRATEGY_FILL] = 0.05,
    [STRATEGY_REUSE] = 0.1,   [STRATEGY_PAIRS] = 0.2,
};
static const double EARLY_EARNINGS = 0.1; /* the part of that which they get before */
static const double MAX_CREDIT_NS = 2e7;

void strategies_init(struct strategies *strategies, unsigned allowed, const struct spec *spec) {
    strategies->allowed = allowed;
    strategies->rows = (spec ? spec_messages(spec).len : 0) + 1;
    strategies->stats = xcalloc(strategies->rows, sizeof *strategies->stats);
}

void strategies_free(struct strategies *strategies) {
    free(strategies->stats);
}

const char *strategy_name(enum strategy strategy) {
    static const char *const names[STRATEGY_COUNT] = {
        "head", "content", "sequence", "repeat", "grow", "fill", "reuse", "pairs", "plateau"};
    return names[strategy];
}

void strategies_spend(struct strategies *strategies, enum strategy spender, uint64_t cost_ns) {
    double *credit_ns = strategies->credit_ns;
    if (EARNINGS[spender] > 0) {
        credit_ns[spender] -= (double)cost_ns;
        return;
    }
    double earned_ns =
        (double)cost_ns * (EARLY_EARNINGS + (1 - EARLY_EARNINGS) * strategies->flatness);
    for (size_t i = RANDOM_STRATEGIES; i < STRATEGY_COUNT; i++)
        credit_ns[i] = MIN(credit_ns[i] + earned_ns * EARNINGS[i], MAX_CREDIT_NS);
}

void strategies_count(struct strategies *strategies, const struct message *message,
                      enum strategy strategy, uint64_t cost_ns) {
    struct strategy_stats *row = strategies_row(strategies, message);
    row[strategy].execs++;
    row[strategy].recent_execs++;
    row[strategy].recent_ns += (double)cost_ns;
    bool fades = row[strategy].recent_ns > MEMORY_NS;
    for (size_t i = 0; fades && i < STRATEGY_COUNT; i++) {
        row[i].recent_execs /= 2;
        row[i].recent_ns /= 2;
        row[i].recent_gain /= 2;
    }
}

void strategies_count_find(struct strategies *strategies, const struct message *message,
                           enum strategy strategy, double gain) {
    struct strategy_stats *stats = &strategies_row(strategies, message)[strategy];
    stats->finds++;
    stats->recent_gain += gain;
}

static double starting_share(const struct strategies *strategies, enum strategy strategy,
                             const struct message *message) {
    if (!strategies_allow(strategies, strategy))
        return 0;
    switch (strategy) {
    case STRATEGY_HEAD:
        return message ? 0.5 * (double)MIN(message->head_fields, (size_t)4) : 0;
    case STRATEGY_CONTENT:
        return !message || message->content_fields ? 6 : 0;
    default:
        return 2.5;
    }
}

/* Where random mutation can do nothing, there is no time to earn, and none is needed. */
bool strategies_have_time(const struct strategies *strategies, const struct message *message,
                          enum strategy strategy) {
    double random_share = 0;
    for (enum strategy each = 0; each <= STRATEGY_SEQUENCE; each++)
        random_share += starting_share(strategies, each, message);
    return strategies->credit_ns[strategy] > 0 || random_share == 0;
}

bool strategies_draw(const struct strategies *strategies, const struct message *message,
                     struct rng *rng, enum strategy *drawn) {
    const struct strategy_stats *row = strategies_row(strategies, message);
    double gain = 0;
    double cost_ns = 1;
    double execs = 1;
    for (size_t i = 0; i < RANDOM_STRATEGIES; i++) {
        gain += row[i].recent_gain;
        cost_ns += row[i].recent_ns;
        execs += row[i].recent_execs;
    }

    double total = 0;
    for (enum strategy each = 0; each <= STRATEGY_SEQUENCE; each++) {
        double share = starting_share(strategies, each, message);
        if (share == 0)
            continue;
        double due = gain * row[each].recent_ns / cost_ns;
        share *= yield_against(row[each].recent_gain, due);
        /* A share of the time is fewer cases where cases are expensive. */
        double case_ns = (row[each].recent_ns + 8 * cost_ns / execs) / (row[each].recent_execs + 8);
        total += share / case_ns;
        if (rng_unit(rng) * total <= share / case_ns)
            *drawn = each;
    }
    return total > 0;
}
