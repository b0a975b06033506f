#include "exec/transcript.h"

void transcript_clear(struct transcript *transcript) {
    VEC_EACH (copy, &transcript->copies)
        free(*copy);
    transcript->count = transcript->steps.len = transcript->copies.len = 0;
}

void transcript_free(struct transcript *transcript) {
    transcript_clear(transcript);
    VEC_FREE(&transcript->steps);
    VEC_FREE(&transcript->copies);
}

struct result *transcript_begin(struct transcript *transcript) {
    REQUIRE(transcript->count < EXECUTOR_MAX_BATCH);
    struct result *result = &transcript->results[transcript->count++];
    *result = (struct result){.outcome = OUTCOME_IDLE};
    return result;
}

static void *keep(struct transcript *transcript, const void *items, size_t count, size_t size) {
    void *copy = xcalloc(count + 1, size);
    VEC_PUSH(&transcript->copies, copy);
    return count ? memcpy(copy, items, count * size) : copy;
}

static void keep_view(struct transcript *transcript, struct view *view) {
    view->data = keep(transcript, view->data, view->len, 1);
}

void transcript_add(struct transcript *transcript, const struct result *part) {
    struct result *result = &transcript->results[transcript->count - 1];
    for (size_t i = 0; i < part->step_count; i++) {
        struct step_result step = part->steps[i];
        struct reply_view *replies =
            keep(transcript, step.replies, step.reply_count, sizeof *replies);
        for (size_t k = 0; k < step.reply_count; k++)
            keep_view(transcript, &replies[k].data);
        step.replies = replies;
        step.features = keep(transcript, step.features, step.feature_count, sizeof *step.features);
        VEC_PUSH(&transcript->steps, step);
    }
    result->step_count += part->step_count;
    result->elapsed_ns += part->elapsed_ns;
    result->outcome = part->outcome;
    result->exit_status = part->exit_status;
    if (!part->crash)
        return;
    struct crash *crash = keep(transcript, part->crash, 1, sizeof *crash);
    keep_view(transcript, &crash->stack);
    keep_view(transcript, &crash->maps);
    keep_view(transcript, &crash->report);
    keep_view(transcript, &crash->output);
    result->crash = crash;
}

const struct result *transcript_finish(struct transcript *transcript, size_t count) {
    while (transcript->count < count)
        transcript_begin(transcript)->outcome = OUTCOME_SKIPPED;
    const struct step_result *steps = VEC_RESERVE(&transcript->steps, 1);
    for (size_t i = 0; i < transcript->count; steps += transcript->results[i++].step_count)
        transcript->results[i].steps = steps;
    return transcript->results;
}

void transcript_view_replies(const struct agent_report *report, struct view bytes,
                             struct reply_view *views) {
    for (size_t i = 0; i < report->reply_count; i++) {
        const struct agent_reply *reply = &report->replies[i];
        views[i] = (struct reply_view){
            .kind = reply->closed ? REPLY_CLOSED : REPLY_DATA,
            .connection = (uint8_t)((reply->connection - 1U) % TALK_MAX_CONNECTIONS + 1),
            .data = view_slice(bytes, 0, reply->len),
        };
        bytes = view_slice(bytes, reply->len, SIZE_MAX);
    }
}
