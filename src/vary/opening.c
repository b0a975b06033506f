#include "vary/opening.h"

#include "spec/context.h"

enum { LONGEST_OPENING = 8, LEAST_SHARING = 12 };

/* 0 if the conversation has no step after so many, or one of them is computed from a reply. */
static uint64_t hash_of_beginning(const struct spec *spec, const struct talk *talk, size_t len) {
    uint64_t hash = 0;
    for (size_t i = 0; i < len; i++) {
        if (len >= talk->steps.len || step_is_dependent(spec, &talk->steps.items[i]))
            return 0;
        hash = step_hash(&talk->steps.items[i], hash);
    }
    return hash;
}

void opening_choose(struct opening *opening, const struct repertoire *repertoire,
                    struct probe_list *probes, struct probe_list *sharing) {
    const struct repertoire_piece *pieces = repertoire->pieces.items;
    if (!executor_target(opening->executor)->can.snapshots)
        return;
    struct map counts = {0};
    uint64_t chosen = 0;
    for (size_t len = 1; len <= LONGEST_OPENING && opening->len == len - 1; len++) {
        VEC_EACH (probe, probes) {
            uint64_t hash = hash_of_beginning(opening->spec, &pieces[*probe].talk, len);
            map_add(&counts, hash, 0);
            if (hash && ++*map_find(&counts, hash) > MAX(probes->len / 2, (size_t)LEAST_SHARING)) {
                chosen = hash;
                opening->len = len;
            }
        }
    }
    map_free(&counts);
    if (!chosen)
        return;
    size_t others = 0;
    VEC_EACH (probe, probes) {
        if (hash_of_beginning(opening->spec, &pieces[*probe].talk, opening->len) == chosen)
            VEC_PUSH(sharing, *probe);
        else
            probes->items[others++] = *probe;
    }
    probes->len = others;
    VEC_PUSH(probes, sharing->items[0]);
    VEC_REMOVE(sharing, 0);
}

bool opening_freeze(struct opening *opening, const struct recording *whole) {
    if (whole->result.step_count <= opening->len)
        return false;
    const struct result *result =
        executor_push(opening->executor, whole->talk.steps.items, opening->len, &(struct error){0});
    if (!result || result->outcome != OUTCOME_IDLE)
        return false;
    opening->context = opening->spec ? context_new(opening->spec) : NULL;
    for (size_t i = 0; i < opening->len; i++) {
        opening->work += whole->result.steps[i].work;
        if (opening->context)
            context_observe(opening->context, &whole->talk.steps.items[i]);
    }
    return true;
}

bool opening_play_rest(const struct opening *opening, const struct talk *talk,
                       struct recording *recording) {
    struct playing playing = {opening->executor, opening->spec};
    if (opening->context)
        context_copy(playing.context = context_new(opening->spec), opening->context);
    size_t count = talk->steps.len - opening->len;
    recording_begin(recording, talk->steps.items + opening->len, count);
    bool played = recording_play(recording, &playing, count, &(struct error){0});
    context_free(playing.context);
    return played;
}

bool opening_thaw(struct opening *opening) {
    context_free(opening->context);
    opening->context = NULL;
    return executor_pop_to(opening->executor, 0, &(struct error){0});
}
