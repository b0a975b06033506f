#include "engine/strategy.h"

void strategies_init(struct strategies *strategies, unsigned allowed, const struct spec *spec) {
    strategies->allowed = allowed;
    strategies->rows = (spec ? spec_messages(spec).len : 0) + 1;
    strategies->tallies = xcalloc(strategies->rows, sizeof *strategies->tallies);
}

void strategies_free(struct strategies *strategies) {
    free(strategies->tallies);
}

const char *strategy_name(enum strategy strategy) {
    static const char *const names[STRATEGY_COUNT] = {"head", "content", "sequence"};
    return names[strategy];
}

static double starting_share(enum strategy strategy, const struct message *message) {
    switch (strategy) {
    case STRATEGY_HEAD:
        return message ? 0.5 * (double)MIN(message->head_fields, (size_t)4) : 0;
    case STRATEGY_CONTENT:
        return !message || message->content_fields ? 6 : 0;
    default:
        return 1.5;
    }
}

enum strategy strategies_draw(const struct strategies *strategies, const struct message *message,
                              struct rng *rng) {
    const struct tally *row = strategies_row(strategies, message);
    double finds = 0;
    double cost_ns = 1;
    double execs = 1;
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        finds += (double)row[i].finds;
        cost_ns += (double)row[i].cost_ns;
        execs += (double)row[i].execs;
    }

    enum strategy drawn = STRATEGY_COUNT;
    double total = 0;
    for (enum strategy each = 0; each < STRATEGY_COUNT; each++) {
        double share = strategies_allow(strategies, each) ? starting_share(each, message) : 0;
        if (share == 0)
            continue;
        double due = finds * (double)row[each].cost_ns / cost_ns;
        share *= MIN(MAX(((double)row[each].finds + 3) / (due + 3), 0.25), 4.0);
        /* A share of the time is fewer cases where cases are dear. */
        double case_ns =
            ((double)row[each].cost_ns + 8 * cost_ns / execs) / ((double)row[each].execs + 8);
        total += share / case_ns;
        if (rng_unit(rng) * total <= share / case_ns)
            drawn = each;
    }
    return drawn;
}
