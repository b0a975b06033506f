/* A value that a comparison wants for the first time, after the solver gave it the one before. A
 * table of passwords or a loop over a key moves on in this way, which shows in no edge. */
#include "engine/features/domain.h"

static void collect(void *self, struct corpus *corpus, const struct execution *run,
                    struct feature_sink *sink) {
    (void)self;
    size_t step;
    uint64_t wanted;
    if (run->options.flags & CASE_COMPARISONS &&
        solver_advanced(&corpus->solver, run->options.site, run->steps, run->result, &step,
                        &wanted))
        feature_offer(sink, step, wanted, NOVELTY_STATE);
}

/* The solver bounds the advances of each site. */
const struct feature_domain domain_solver_progress = {
    .name = "solver progress", .first_run_only = true, .collect = collect};
