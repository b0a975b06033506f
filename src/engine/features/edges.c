/* An edge of the target's code, together with how often a step ran it, in AFL's eight buckets. */
#include "engine/features/domain.h"

/* How often a timer ticks during a wait says nothing, so there only a new edge counts. */
static enum novelty novelty_in(const struct corpus *corpus, const struct step *step,
                               uint32_t feature) {
    enum novelty novelty = coverage_novelty(&corpus->coverage, feature);
    return novelty == NOVELTY_MINOR && step->kind == STEP_WAIT ? NOVELTY_NONE : novelty;
}

static void collect(void *self, struct corpus *corpus, const struct execution *run,
                    struct feature_sink *sink) {
    (void)self;
    for (size_t i = 0; i < run->result->step_count; i++) {
        const struct step_result *step = &run->result->steps[i];
        for (size_t k = 0; k < step->feature_count; k++) {
            enum novelty novelty = novelty_in(corpus, &run->steps[i], step->features[k]);
            if (novelty != NOVELTY_NONE)
                feature_offer(sink, i, step->features[k], novelty);
        }
    }
}

static bool is_new(const struct corpus *corpus, uint64_t id) {
    return coverage_novelty(&corpus->coverage, (uint32_t)id) != NOVELTY_NONE;
}

/* The first few of the step's best new features, and the last. */
static void take_fingerprint(const struct corpus *corpus, const struct admitted_step *step,
                             enum novelty best) {
    const struct step_result *result = step->result;
    size_t count = 0;
    for (size_t i = 0; best != NOVELTY_NONE && i < result->feature_count; i++)
        if (coverage_novelty(&corpus->coverage, result->features[i]) == best)
            step->node->fingerprint[MIN(count++, (size_t)NODE_FINGERPRINT - 1)] =
                result->features[i];
    step->node->fingerprint_len = (uint32_t)MIN(count, (size_t)NODE_FINGERPRINT);
}

static enum novelty learn(struct corpus *corpus, const struct admitted_step *step) {
    const struct step_result *result = step->result;
    struct tree_node *node = step->node;
    enum novelty best = NOVELTY_NONE;
    for (size_t i = 0; i < result->feature_count; i++)
        best = MAX(best, novelty_in(corpus, &node->step, result->features[i]));
    if (!node->queue)
        take_fingerprint(corpus, step, best);

    size_t before = corpus->coverage.edges;
    coverage_add(&corpus->coverage, node, result->features, result->feature_count);
    uint32_t edges = (uint32_t)(corpus->coverage.edges - before);
    node->new_edges += edges;
    if (node->parent->after.state)
        node->parent->after.state->edges += edges;
    return best;
}

static void mark_seen(struct corpus *corpus, uint64_t id) {
    coverage_mark_seen(&corpus->coverage, (uint32_t)id);
}

static void mark_unstable(struct corpus *corpus, uint64_t id) {
    coverage_mark_unstable(&corpus->coverage, (uint32_t)id);
}

static const struct feature_store store = {is_new, learn, mark_seen, mark_unstable};

const struct feature_domain domain_edges = {.name = "edges", .store = &store, .collect = collect};
