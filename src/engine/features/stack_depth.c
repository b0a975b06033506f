/* A stack that is deeper than ever before, which leads to recursion without a limit. */
#include "engine/features/domain.h"

static void collect(void *self, struct corpus *corpus, const struct execution *run,
                    struct feature_sink *sink) {
    (void)self;
    peaks_collect(PEAK_STACK_DEPTH, corpus, run, sink);
}

static enum novelty learn(struct corpus *corpus, const struct admitted_step *step) {
    return peaks_learn(PEAK_STACK_DEPTH, corpus, step);
}

static const struct feature_store store = {
    .is_new = peaks_is_new, .learn = learn, .mark_seen = peaks_mark_seen};

const struct feature_domain domain_stack_depth = {
    .name = "depth", .max_entries = 64, .store = &store, .collect = collect};
