/* A loop that runs about twice as often as ever before, beyond the last bucket of hit counts. */
#include "engine/features/domain.h"

static void collect(void *self, struct corpus *corpus, const struct execution *run,
                    struct feature_sink *sink) {
    (void)self;
    peaks_collect(PEAK_LOOP_COUNT, corpus, run, sink);
}

static enum novelty learn(struct corpus *corpus, const struct admitted_step *step) {
    return peaks_learn(PEAK_LOOP_COUNT, corpus, step);
}

static const struct feature_store store = {
    .is_new = peaks_is_new, .learn = learn, .mark_seen = peaks_mark_seen};

const struct feature_domain domain_loop_counts = {
    .name = "loops", .max_entries = 256, .store = &store, .collect = collect};
