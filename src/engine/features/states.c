/* A protocol state, or a transition between two states that the target declares itself. */
#include "engine/features/domain.h"

static void collect(void *self, struct corpus *corpus, const struct execution *run,
                    struct feature_sink *sink) {
    (void)self;
    size_t step;
    uint64_t key;
    if (states_find_new(&corpus->states, run, &step, &key))
        feature_offer(sink, step, key, NOVELTY_STATE);
}

static bool is_new(const struct corpus *corpus, uint64_t id) {
    return !states_know(&corpus->states, id);
}

/* A mutated message that reaches a new edge is trusted to be what its name says. */
static enum novelty learn(struct corpus *corpus, const struct admitted_step *step) {
    bool mutated = step->mutated && step->novelty < NOVELTY_EDGE;
    return step->added && states_enter(&corpus->states, step->node, step->result, mutated)
               ? NOVELTY_STATE
               : NOVELTY_NONE;
}

/* A state is never marked as seen: it is of use only once the corpus has a way into it. */
static const struct feature_store store = {.is_new = is_new, .learn = learn};

const struct feature_domain domain_states = {.name = "states", .store = &store, .collect = collect};
