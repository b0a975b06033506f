#include "engine/execution.h"

/* Rough times on the rewind executor. Only their proportions matter. */
enum {
    CASE_NS = 4000,
    STEP_NS = 1500,
    WORK_NS = 2,
    CRASH_NS = 2000000,
    HANG_NS = 100000000,
};

size_t result_sound_steps(const struct result *result) {
    bool sound = result->outcome == OUTCOME_IDLE || result->outcome == OUTCOME_EXITED;
    return result->step_count - (!sound && result->step_count);
}

size_t execution_keepable_steps(const struct execution *run) {
    return MIN(result_sound_steps(run->result), (size_t)TALK_MAX_STEPS + 1 - run->prefix->depth);
}

uint32_t step_cost_ns(const struct step_result *step) {
    return STEP_NS + WORK_NS * MIN(step->work, (uint32_t)HANG_NS);
}

uint64_t result_cost_ns(const struct result *result) {
    if (result->outcome == OUTCOME_HUNG || result->outcome == OUTCOME_OUT_OF_MEMORY)
        return HANG_NS;
    uint64_t cost = result->crash ? CRASH_NS : CASE_NS;
    for (size_t i = 0; i < result->step_count; i++)
        cost += step_cost_ns(&result->steps[i]);
    return cost;
}

struct step step_copy_without_replies(const struct step *step) {
    struct step bare = *step;
    bare.replies.len = 0;
    return step_copy(&bare);
}

void steps_record(struct talk *talk, const struct step *steps, const struct result *result) {
    size_t first = talk->steps.len;
    VEC_RESERVE(&talk->steps, result->step_count + 1);
    for (size_t i = 0; i < result->step_count; i++)
        VEC_PUSH(&talk->steps, step_copy_without_replies(&steps[i]));
    result_record_replies(result, talk->steps.items + first, result->step_count);
}
