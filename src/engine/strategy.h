/* Shares the time among the strategies.
 *
 * Among those of random mutation, a share starts from the message's traits, and then follows what
 * the strategy has yielded on that message. The others look for bugs that bring no new coverage, so
 * yield says nothing of them. Each earns a fixed part of the time that random mutation takes, and
 * the flatter the coverage, the larger those parts are. */
#pragma once

#include "base/rng.h"
#include "engine/config.h"
#include "spec/spec.h"

struct strategy_stats {
    uint64_t execs;
    uint64_t finds;
    double recent_execs; /* these three fade together */
    double recent_ns;
    double recent_gain;
};

struct strategies {
    unsigned allowed; /* a bit for each */
    size_t rows;      /* one for each described message, and a last for plain bytes */
    struct strategy_stats (*stats)[STRATEGY_COUNT];
    double flatness;                  /* as plateau_flatness() */
    double credit_ns[STRATEGY_COUNT]; /* earned and not yet spent */
};

void strategies_init(struct strategies *strategies, unsigned allowed, const struct spec *spec);
void strategies_free(struct strategies *strategies);
const char *strategy_name(enum strategy strategy);

static inline bool strategies_allow(const struct strategies *strategies, enum strategy strategy) {
    return strategies->allowed >> strategy & 1;
}

/* The message is NULL for plain bytes. */
static inline struct strategy_stats *strategies_row(const struct strategies *strategies,
                                                    const struct message *message) {
    return strategies->stats[message ? message->index : strategies->rows - 1];
}

/* Books one case. */
void strategies_count(struct strategies *strategies, const struct message *message,
                      enum strategy strategy, uint64_t cost_ns);

/* Takes a case's time from its strategy's credit. Random mutation adds to the others' instead. */
void strategies_spend(struct strategies *strategies, enum strategy spender, uint64_t cost_ns);

void strategies_count_find(struct strategies *strategies, const struct message *message,
                           enum strategy strategy, double gain);

/* Whether one of the strategies with a stage of its own may work on the message now. */
bool strategies_have_time(const struct strategies *strategies, const struct message *message,
                          enum strategy strategy);

/* Draws a strategy of random mutation. False if none that is allowed applies to the message. */
MUST_USE bool strategies_draw(const struct strategies *strategies, const struct message *message,
                              struct rng *rng, enum strategy *drawn);

/* A gain over what the same time was due at the usual yield. Small gains say little, and no record
 * counts for more than four times either way. */
static inline double yield_against(double gain, double due) {
    return MIN(MAX((gain + 2) / (due + 2), 0.25), 4.0);
}
