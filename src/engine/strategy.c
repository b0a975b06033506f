#include "engine/strategy.h"

/* Once this much has been spent on a message, its record counts for half. */
static const double MEMORY_NS = 1e9;

void strategies_init(struct strategies *strategies, unsigned allowed, const struct spec *spec) {
    strategies->allowed = allowed;
    strategies->rows = (spec ? spec_messages(spec).len : 0) + 1;
    strategies->stats = xcalloc(strategies->rows, sizeof *strategies->stats);
}

void strategies_free(struct strategies *strategies) {
    free(strategies->stats);
}

const char *strategy_name(enum strategy strategy) {
    static const char *const names[STRATEGY_COUNT] = {"head", "content", "sequence"};
    return names[strategy];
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

static double starting_share(enum strategy strategy, const struct message *message) {
    switch (strategy) {
    case STRATEGY_HEAD:
        return message ? 0.5 * (double)MIN(message->head_fields, (size_t)4) : 0;
    case STRATEGY_CONTENT:
        return !message || message->content_fields ? 6 : 0;
    default:
        return 2.5;
    }
}

bool strategies_draw(const struct strategies *strategies, const struct message *message,
                     struct rng *rng, enum strategy *drawn) {
    const struct strategy_stats *row = strategies_row(strategies, message);
    double gain = 0;
    double cost_ns = 1;
    double execs = 1;
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        gain += row[i].recent_gain;
        cost_ns += row[i].recent_ns;
        execs += row[i].recent_execs;
    }

    double total = 0;
    for (enum strategy each = 0; each < STRATEGY_COUNT; each++) {
        double share = strategies_allow(strategies, each) ? starting_share(each, message) : 0;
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
