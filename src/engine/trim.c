#include "engine/trim.h"

#include "mutate/shrink.h"

enum { MAX_TRIES = 40, TOLERATED_GROWTH = 8, SLOW_CASE_NS = 1000000 };

struct trimmer {
    struct corpus *corpus;
    struct runner *runner;
    struct recording *best;
    struct recording *scratch;
    struct error *err;
    struct map goal; /* the new features, each with the try in which it was last seen */
    bool new_state;
    bool mutated;
    uint32_t tries;
    uint32_t max_tries;
    bool failed;
};

static bool shows_new_state(const struct trimmer *t, const struct recording *recording) {
    size_t index = 0;
    return states_find_new(&t->corpus->states, t->runner->prefix->after,
                           recording->talk.steps.items, &recording->result, t->mutated, &index);
}

static void set_goal(struct trimmer *t, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const struct step_result *step = &t->best->result.steps[i];
        for (size_t k = 0; k < step->feature_count; k++)
            if (corpus_values(t->corpus, &t->best->talk.steps.items[i], &step->features[k], 1))
                map_add(&t->goal, step->features[k], 0);
    }
    t->new_state = shows_new_state(t, t->best);
}

static bool meets_goal(struct trimmer *t, const struct recording *recording) {
    size_t met = 0;
    for (size_t i = 0; i < recording->result.step_count; i++)
        for (size_t k = 0; k < recording->result.steps[i].feature_count; k++) {
            uint32_t *seen = map_find(&t->goal, recording->result.steps[i].features[k]);
            if (seen && *seen != t->tries) {
                *seen = t->tries;
                met++;
            }
        }
    return met == t->goal.len && (!t->new_state || shows_new_state(t, recording));
}

/* A step that lost bytes must still reach as many edges, or a message would be cut down to its one
 * new part. */
static enum shrink_answer is_as_good(void *owner, struct shrink_attempt *attempt) {
    struct trimmer *t = owner;
    const struct talk *talk = attempt->talk;
    if (t->tries++ == t->max_tries || t->runner->reporter->stopping)
        return SHRINK_STOP;
    t->failed = !runner_play(t->runner, talk->steps.items, talk->steps.len,
                             runner_free_features(t->runner), t->scratch, t->err);
    if (t->failed)
        return SHRINK_STOP;
    const struct result *result = &t->scratch->result;
    size_t cut = attempt->edited;
    if (result_sound_steps(result) < talk->steps.len || !meets_goal(t, t->scratch) ||
        (cut != NO_STEP &&
         result->steps[cut].feature_count < t->best->result.steps[cut].feature_count))
        return SHRINK_REJECT;
    struct recording former = *t->best;
    *t->best = *t->scratch;
    *t->scratch = former;
    return SHRINK_ACCEPT;
}

bool trim_recording(struct corpus *corpus, struct runner *runner, struct recording *recording,
                    struct recording *scratch, struct admission_request *request,
                    struct error *err) {
    struct trimmer t = {corpus,
                        runner,
                        recording,
                        scratch,
                        err,
                        .mutated = request->changed != NO_STEP,
                        .max_tries = MAX_TRIES};
    if (runner_case_ns(runner, &recording->result) > SLOW_CASE_NS)
        t.max_tries /= 8;
    size_t count = corpus_novel_steps(corpus, runner->prefix, recording->talk.steps.items,
                                      &recording->result, t.mutated);
    set_goal(&t, count);
    struct talk talk = {0};
    for (size_t i = 0; i < count; i++) {
        struct step bare = recording->talk.steps.items[i];
        bare.replies.len = 0;
        VEC_PUSH(&talk.steps, step_copy(&bare));
    }
    struct shrink_scope scope = {
        .drops_steps = !corpus->states.harness && runner->prefix->parent,
        .message = request->changed,
        .enough_len = (request->origin ? node_input(request->origin).len : 0) + TOLERATED_GROWTH,
    };
    request->changed =
        shrink_quickly(&talk, runner->spec, scope, (struct shrink_predicate){is_as_good, &t});
    talk_free(&talk);
    map_free(&t.goal);
    return !t.failed;
}
