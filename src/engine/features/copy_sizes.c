/* A copy that is about twice as long as any before from the same place. This also works where the
 * end of the object is unknown, as on the stack of a stock program. */
#include "engine/features/domain.h"

static void collect(void *self, struct corpus *corpus, const struct execution *run,
                    struct feature_sink *sink) {
    (void)self;
    peaks_collect(PEAK_COPY_SIZE, corpus, run, sink);
}

static enum novelty learn(struct corpus *corpus, const struct admitted_step *step) {
    return peaks_learn(PEAK_COPY_SIZE, corpus, step);
}

static const struct feature_store store = {
    .is_new = peaks_is_new, .learn = learn, .mark_seen = peaks_mark_seen};

const struct feature_domain domain_copy_sizes = {
    .name = "sizes", .max_entries = 256, .store = &store, .collect = collect};
