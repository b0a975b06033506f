/* Notices when coverage has stopped growing, and then favours the code that has run the least.
 *
 * Flatness also decides how much time goes to the strategies that look for bugs in code that is
 * already covered. strategy.h does that part. */
#pragma once

#include "engine/corpus.h"

struct plateau {
    double recent_finds; /* turns that reached a new edge; it fades with the execs since */
    size_t known_edges;
    uint64_t execs_since_review;
    uint64_t cases;
    uint64_t samples;
    VEC(uint32_t) runs; /* by edge: how many of the sampled cases ran it */
};

void plateau_init(struct plateau *plateau);
void plateau_free(struct plateau *plateau);

/* From 0, while new edges keep coming, to 1. */
double plateau_flatness(const struct plateau *plateau);

/* Whether the next case is to report all of its features, and be given to plateau_add_sample(). */
bool plateau_wants_sample(struct plateau *plateau);
void plateau_add_sample(struct plateau *plateau, const struct result *result);

/* Call after each turn. Now and then it sets the `rarity` of the corpus's entries. */
void plateau_end_turn(struct plateau *plateau, struct corpus *corpus, uint64_t execs);
