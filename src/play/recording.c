#include "play/recording.h"

#include "spec/context.h"

bool step_is_dependent(const struct spec *spec, const struct step *step) {
    const struct message *message = spec && step->name ? spec_find_message(spec, step->name) : NULL;
    return message && (message->reads_sent || message->reads_replies);
}

void recording_begin(struct recording *recording, const struct step *steps, size_t count) {
    talk_truncate(&recording->talk, 0);
    VEC_RESERVE(&recording->talk.steps, count + 1);
    for (size_t i = 0; i < count; i++) {
        struct step bare = steps[i];
        bare.replies.len = 0;
        VEC_PUSH(&recording->talk.steps, step_copy(&bare));
    }
    arena_reset(&recording->memory);
    recording->result = (struct result){.outcome = OUTCOME_IDLE};
    recording->played = 0;
}

/* Gives the lead-in and the stretch as one array. */
static const struct step *join(struct recording *recording, const struct playing *playing,
                               size_t end) {
    struct step *joined = ARENA_NEW(&recording->memory, struct step, playing->lead_in_count + end);
    memcpy(joined, playing->lead_in, playing->lead_in_count * sizeof *joined);
    memcpy(joined + playing->lead_in_count, recording->talk.steps.items, end * sizeof *joined);
    return joined;
}

/* For the stretch that has just been played, whose result is still the executor's. */
static void empty_replies(struct recording *recording, struct result *result, size_t end) {
    for (size_t i = recording->played; i < end; i++)
        step_empty_replies(&recording->talk.steps.items[i]);
    struct step_result *steps = ARENA_COPY(&recording->memory, result->steps, result->step_count);
    for (size_t i = 0; i < result->step_count; i++)
        steps[i].reply_count = 0;
    result->steps = steps;
}

static bool play_stretch(struct recording *recording, const struct playing *playing,
                         size_t lead_in_count, size_t end, struct error *err) {
    struct step *steps = recording->talk.steps.items;
    size_t start = recording->played, total = recording->talk.steps.len;
    struct case_options options = playing->options;
    options.flags |= end < total ? CASE_CONTINUES : 0;
    options.flags |= steps_accept(&steps[end], total - end) ? CASE_ACCEPTS_LATER : 0;

    const struct step *stretch = lead_in_count ? join(recording, playing, end) : &steps[start];
    const struct result *result =
        executor_run_one(playing->executor, stretch, lead_in_count + end - start, options, err);
    if (!result)
        return false;

    struct result own = result_after(*result, lead_in_count);
    result_record_replies(&own, &steps[start], end - start);
    for (size_t i = start; playing->spec && end < total && i < end; i++)
        context_observe(playing->context, &steps[i]);
    if (playing->empties_replies)
        empty_replies(recording, &own, end);
    result_append(&recording->result, &own, &recording->memory);
    recording->played = end;
    if (playing->after_stretch)
        playing->after_stretch(playing->owner, result);
    return true;
}

bool recording_play(struct recording *recording, const struct playing *playing, size_t end,
                    struct error *err) {
    struct step *steps = recording->talk.steps.items;
    size_t lead_in_count = playing->lead_in_count;
    REQUIRE(end <= recording->talk.steps.len && (!lead_in_count || !recording->played));

    while ((recording->played < end || lead_in_count) &&
           recording->result.outcome == OUTCOME_IDLE) {
        size_t next = recording->played;
        if (next < end && playing->spec)
            context_refresh(playing->context, &steps[next]);
        next += next < end;
        while (next < end && !step_is_dependent(playing->spec, &steps[next]))
            next++;
        if (!play_stretch(recording, playing, lead_in_count, next, err))
            return false;
        lead_in_count = 0;
    }
    return true;
}

void recording_free(struct recording *recording) {
    talk_free(&recording->talk);
    arena_free(&recording->memory);
    *recording = (struct recording){0};
}
