/* A write that ends closer to the end of its object than any before from the same place. This leads
 * to overflows in code that is already covered. */
#include "engine/features/domain.h"

static void collect(void *self, struct corpus *corpus, const struct execution *run,
                    struct feature_sink *sink) {
    (void)self;
    peaks_collect(PEAK_HEADROOM, corpus, run, sink);
}

static enum novelty learn(struct corpus *corpus, const struct admitted_step *step) {
    return peaks_learn(PEAK_HEADROOM, corpus, step);
}

static const struct feature_store store = {
    .is_new = peaks_is_new, .learn = learn, .mark_seen = peaks_mark_seen};

const struct feature_domain domain_headroom = {
    .name = "headroom", .max_entries = 1024, .store = &store, .collect = collect};
