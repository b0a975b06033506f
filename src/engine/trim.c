#include "engine/trim.h"

#include "mutate/shrink.h"

enum {
    MAX_ATTEMPTS = 40,
    MAX_SLOW_ATTEMPTS = 5,
    SLOW_CASE_NS = 1000000,
    TOLERATED_GROWTH = 8, /* bytes. Only what mutation has added beyond them is worth cutting */
};

struct trimmer {
    struct corpus *corpus;
    struct runner *runner;
    const struct feature_list *goal;
    struct recording *best;
    struct recording *scratch;
    struct feature_list shown; /* by `scratch` */
    bool mutated;
    size_t attempts_left;
    bool failed;
    struct error *err;
};

static bool meets_goal(struct trimmer *t) {
    struct execution run = runner_execution(t->runner, t->scratch);
    run.mutated = t->mutated;
    t->shown.len = 0;
    feedback_collect(t->corpus, &run, &t->shown);
    VEC_EACH (feature, t->goal)
        if (!features_contain(&t->shown, feature))
            return false;
    return true;
}

/* A step that lost bytes must still reach as many edges, or a message would be cut down to its one
 * new part. */
static bool keeps_its_edges(const struct trimmer *t, size_t step) {
    return step == NO_STEP || t->scratch->result.steps[step].feature_count >=
                                  t->best->result.steps[step].feature_count;
}

static enum shrink_answer is_as_good(void *owner, struct shrink_attempt *attempt) {
    struct trimmer *t = owner;
    const struct talk *talk = attempt->talk;
    if (t->attempts_left == 0 || t->runner->reporter->stopping)
        return SHRINK_STOP;
    t->attempts_left--;
    t->failed = !runner_play(t->runner, talk->steps.items, talk->steps.len,
                             runner_free_features(t->runner), t->scratch, t->err);
    if (t->failed)
        return SHRINK_STOP;
    if (result_sound_steps(&t->scratch->result) < talk->steps.len ||
        !keeps_its_edges(t, attempt->edited) || !meets_goal(t))
        return SHRINK_REJECT;
    struct recording former = *t->best;
    *t->best = *t->scratch;
    *t->scratch = former;
    return SHRINK_ACCEPT;
}

bool trim_recording(struct corpus *corpus, struct runner *runner, const struct feature_list *goal,
                    struct recording *recording, struct recording *scratch,
                    struct admission_request *request, struct error *err) {
    bool slow = runner_case_ns(runner, &recording->result) > SLOW_CASE_NS;
    struct trimmer t = {.corpus = corpus,
                        .runner = runner,
                        .goal = goal,
                        .best = recording,
                        .scratch = scratch,
                        .mutated = request->changed != NO_STEP,
                        .attempts_left = slow ? MAX_SLOW_ATTEMPTS : MAX_ATTEMPTS,
                        .err = err};
    struct talk talk = {0};
    for (size_t i = 0, count = features_step_count(goal); i < count; i++)
        VEC_PUSH(&talk.steps, step_copy_without_replies(&recording->talk.steps.items[i]));

    /* A harness's flights come in a fixed order, and at the root the first step opens. */
    struct shrink_scope scope = {
        .drops_steps = !corpus->states.harness && runner->prefix->parent,
        .message = request->changed,
        .enough_len = (request->origin ? node_input(request->origin).len : 0) + TOLERATED_GROWTH,
    };
    request->changed =
        shrink_quickly(&talk, runner->spec, scope, (struct shrink_predicate){is_as_good, &t});
    talk_free(&talk);
    VEC_FREE(&t.shown);
    return !t.failed;
}
