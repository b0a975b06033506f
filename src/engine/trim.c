#include "engine/trim.h"

#include "mutate/lengths.h"
#include "mutate/sequence.h"

enum { MAX_TRIES = 40, MIN_CUT = 4, SLOW_CASE_NS = 1000000 };

struct trimmer {
    struct corpus *corpus;
    struct runner *runner;
    struct take *best;
    struct take *scratch;
    struct error *err;
    struct map goal; /* the new features, each with the try in which it was last seen */
    bool new_state;
    bool mutated;
    uint32_t tries;
    uint32_t max_tries;
    bool failed;
    struct draft draft;
};

static bool shows_new_state(const struct trimmer *t, const struct take *take) {
    size_t index = 0;
    return states_find_new(&t->corpus->states, t->runner->prefix->after, take->talk.steps.items,
                           &take->result, t->mutated, &index);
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

static bool meets_goal(struct trimmer *t, const struct take *take) {
    size_t met = 0;
    VEC_EACH (feature, &take->features) {
        uint32_t *seen = map_find(&t->goal, *feature);
        if (seen && *seen != t->tries) {
            *seen = t->tries;
            met++;
        }
    }
    return met == t->goal.len && (!t->new_state || shows_new_state(t, take));
}

static void draft_best(struct trimmer *t, size_t count) {
    t->draft.steps.len = 0;
    for (size_t i = 0; i < count; i++)
        draft_add(&t->draft, &t->best->talk.steps.items[i]);
}

/* Plays the draft, which becomes the best if it is as good. A step that lost bytes must still
 * reach as many edges, or a message would be cut down to its one new part. */
static bool try_draft(struct trimmer *t, size_t cut_step) {
    t->tries++;
    t->failed = !runner_play(t->runner, t->draft.steps.items, t->draft.steps.len,
                             case_with(runner_thrifty_flags(t->runner)), t->scratch, t->err);
    const struct result *result = &t->scratch->result;
    if (t->failed || result_sound_steps(result) < t->draft.steps.len || !meets_goal(t, t->scratch))
        return false;
    if (cut_step != SIZE_MAX &&
        result->steps[cut_step].feature_count < t->best->result.steps[cut_step].feature_count)
        return false;
    struct take former = *t->best;
    *t->best = *t->scratch;
    *t->scratch = former;
    return true;
}

static bool may_try(const struct trimmer *t) {
    return !t->failed && t->tries < t->max_tries;
}

/* The last step shows something new, so it stays. */
static size_t drop_steps(struct trimmer *t, size_t count, struct claim *claim) {
    for (size_t width = (count + 1) / 2; width > 0; width /= 2) {
        for (size_t at = 0; at + width < count && may_try(t);) {
            draft_best(t, count);
            for (size_t i = 0; i < width; i++)
                VEC_REMOVE(&t->draft.steps, at);
            if (!try_draft(t, SIZE_MAX)) {
                at += width;
                continue;
            }
            count -= width;
            if (claim->changed != SIZE_MAX && claim->changed >= at)
                claim->changed = claim->changed < at + width ? SIZE_MAX : claim->changed - width;
        }
    }
    return count;
}

static bool try_cut(struct trimmer *t, size_t count, size_t index, size_t at, size_t len) {
    const struct spec *spec = t->runner->spec;
    struct step cut = step_copy(&t->best->talk.steps.items[index]);
    size_t old_len = cut.data.len;
    struct instance fields = {0};
    bool described = spec && cut.name && instance_from_step(&fields, spec, &cut);
    buf_splice(&cut.data, at, len, 0);
    if (described) {
        instance_overwrite(&fields, buf_view(&cut.data));
        instance_render(&fields, NULL);
        instance_to_step(&fields, &cut);
    } else {
        step_forget_name(&cut);
        lengths_mend(&cut.data, at, len, 0, false);
    }
    draft_best(t, count);
    t->draft.steps.items[index] = cut;
    bool kept = cut.data.len < old_len && try_draft(t, index);
    instance_free(&fields);
    step_free(&cut);
    return kept;
}

static size_t length_of(const struct trimmer *t, size_t index) {
    return t->best->talk.steps.items[index].data.len;
}

/* Only what mutation added is worth the tries. */
static void cut_bytes(struct trimmer *t, size_t count, size_t index, size_t enough) {
    for (size_t width = length_of(t, index) / 2; width >= MIN_CUT; width /= 2) {
        for (size_t at = width / 2; at + width <= length_of(t, index) && may_try(t);) {
            if (length_of(t, index) <= enough)
                return;
            if (!try_cut(t, count, index, at, width))
                at += width;
        }
    }
}

bool trim_take(struct corpus *corpus, struct runner *runner, struct take *take,
               struct take *scratch, struct claim *claim, struct error *err) {
    struct trimmer t = {corpus,
                        runner,
                        take,
                        scratch,
                        err,
                        .mutated = claim->changed != SIZE_MAX,
                        .max_tries = MAX_TRIES};
    if (runner_price(runner, &take->result) > SLOW_CASE_NS)
        t.max_tries /= 8;
    size_t count = corpus_novel_steps(corpus, runner->prefix, take->talk.steps.items, &take->result,
                                      t.mutated);
    set_goal(&t, count);
    if (count > 1 && !corpus->states.harness && runner->prefix->parent)
        count = drop_steps(&t, count, claim);
    if (claim->changed < count)
        cut_bytes(&t, count, claim->changed,
                  (claim->origin ? node_input(claim->origin).len : 0) + 2 * (size_t)MIN_CUT);
    map_free(&t.goal);
    draft_free(&t.draft);
    return !t.failed;
}
