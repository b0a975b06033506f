/* What a message costs, in all and for each of its bytes, by powers of two. A loop that runs longer
 * shows in no edge once its counter is full, so this is what leads to the costly cases. */
#include "engine/features/domain.h"

enum {
    MAX_ENTRIES = 256,
    LEAST_NS = 1 << 19, /* below this, time is mostly chance */
};

static void offer(struct feature_sink *sink, size_t step, uint64_t kind, uint64_t amount) {
    int power = __builtin_clzll(amount + 1);
    feature_offer(sink, step, view_hash(view_of(&power, sizeof power), kind), NOVELTY_EDGE);
}

static void collect(void *self, struct corpus *corpus, const struct execution *run,
                    struct feature_sink *sink) {
    (void)self;
    (void)corpus;
    /* Logging comparisons takes time of its own. */
    for (size_t i = 0; !(run->options.flags & CASE_COMPARISONS) && i < run->result->step_count;
         i++) {
        const struct step *step = &run->steps[i];
        uint64_t ns = step_result_cost(&run->result->steps[i], COST_TIME);
        if (ns < LEAST_NS || !step->data.len)
            continue;
        uint64_t kind = view_hash(step_kind_of_message(step), 0);
        offer(sink, i, kind, ns);
        offer(sink, i, kind + 1, ns / step->data.len);
    }
}

const struct feature_domain domain_costs = {
    .name = "costs",
    .oracle = "resource-exhaustion",
    .max_entries = MAX_ENTRIES,
    .collect = collect,
};
