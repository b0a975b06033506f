#include "engine/plateau.h"

#include <math.h>

enum {
    HALF_LIFE_EXECS = 8192,
    HALF_FLAT_FINDS = 4, /* so it is half flat at one find in about 3,000 execs */
    STARTING_FINDS = 32,
    SAMPLE_ONE_IN = 61,
    EXECS_PER_REVIEW = 8192,
    MAX_RARITY = 7,
};

void plateau_init(struct plateau *plateau) {
    *plateau = (struct plateau){.recent_finds = STARTING_FINDS};
}

void plateau_free(struct plateau *plateau) {
    VEC_FREE(&plateau->runs);
}

double plateau_flatness(const struct plateau *plateau) {
    return HALF_FLAT_FINDS / (HALF_FLAT_FINDS + plateau->recent_finds);
}

bool plateau_wants_sample(struct plateau *plateau) {
    return ++plateau->cases % SAMPLE_ONE_IN == 0;
}

void plateau_add_sample(struct plateau *plateau, const struct result *result) {
    plateau->samples++;
    for (size_t i = 0; i < result->step_count; i++) {
        for (size_t k = 0; k < result->steps[i].feature_count; k++) {
            uint32_t edge = feature_edge(result->steps[i].features[k]);
            while (plateau->runs.len <= edge)
                VEC_PUSH(&plateau->runs, 0);
            plateau->runs.items[edge] += plateau->runs.items[edge] < UINT32_MAX;
        }
    }
}

/* An entry is as rare as the rarest edge to which it is the cheapest way. The measure is how often
 * that edge would have run, had all such entries got the same number of cases. */
static void review(const struct plateau *plateau, struct corpus *corpus) {
    size_t owners = 1;
    VEC_EACH (node, &corpus->tree.nodes) {
        (*node)->rarity = 0;
        owners += (*node)->owned_edges > 0;
    }
    double fair_runs = (double)plateau->samples / (double)owners;
    double flatness = plateau_flatness(plateau);
    for (size_t edge = 0; edge < corpus->coverage.owners.len; edge++) {
        struct tree_node *owner = corpus->coverage.owners.items[edge];
        double runs = edge < plateau->runs.len ? plateau->runs.items[edge] : 0;
        if (owner)
            owner->rarity =
                fmax(owner->rarity, flatness * fmin(fair_runs / (runs + 1), MAX_RARITY));
    }
}

void plateau_end_turn(struct plateau *plateau, struct corpus *corpus, uint64_t execs) {
    plateau->recent_finds *= exp2(-(double)execs / HALF_LIFE_EXECS);
    plateau->recent_finds += corpus->coverage.edges > plateau->known_edges;
    plateau->known_edges = corpus->coverage.edges;
    plateau->execs_since_review += execs;
    if (plateau->execs_since_review < EXECS_PER_REVIEW)
        return;
    plateau->execs_since_review = 0;
    review(plateau, corpus);
}
