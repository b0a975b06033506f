#include "exec/vet.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    MAX_SAMPLES = 8,
    REAL_BUDGET_MS = 150, /* after which no further sample is played over real sockets */
    HEAD_BYTES = 3,       /* of a reply: a status or a type, and not yet a date or a number */
    OTHER_CLOCK_S = 40000000 + 4321,
};

/* What came of a conversation. Starts zeroed. */
struct showing {
    struct talk talk;
    enum outcome outcome;
    size_t began; /* steps */
};

struct vetting {
    struct executor_config config; /* for the executors that judge, which need no coverage */
    struct showing samples[MAX_SAMPLES];
    size_t count;
    bool cooperates;
    struct buf *why;
};

/* Time cannot be made to pass over real sockets, so a sample ends before its first wait. */
static bool show(struct executor *executor, const struct talk *talk, struct showing *showing,
                 struct error *err) {
    struct talk copy = {0};
    for (size_t i = 0; i < talk->steps.len && talk->steps.items[i].kind != STEP_WAIT; i++)
        VEC_PUSH(&copy.steps, step_copy(&talk->steps.items[i]));
    talk_free(&showing->talk);
    showing->talk = copy;
    const struct result *result =
        executor_run_one(executor, copy.steps.items, copy.steps.len, case_with(0), err);
    if (!result)
        return false;
    result_record_replies(result, copy.steps.items, copy.steps.len);
    showing->outcome = result->outcome;
    showing->began = result->step_count;
    return true;
}

static bool is_fault(enum outcome outcome) {
    return outcome >= OUTCOME_CRASHED && outcome <= OUTCOME_OUT_OF_MEMORY;
}

static bool lacks_listener(const struct showing *showing) {
    return showing->outcome == OUTCOME_UNREACHABLE && showing->began > 1 &&
           showing->talk.steps.items[showing->began - 1].kind == STEP_OPEN;
}

static bool same_replies(const struct step *a, const struct step *b) {
    for (size_t i = 0; a->replies.len == b->replies.len && i < a->replies.len; i++)
        if (a->replies.items[i].kind != b->replies.items[i].kind ||
            !view_equals(buf_view(&a->replies.items[i].data), buf_view(&b->replies.items[i].data)))
            return false;
    return a->replies.len == b->replies.len;
}

static bool same_showings(const struct showing *a, const struct showing *b) {
    for (size_t i = 0; i < a->talk.steps.len; i++)
        if (!same_replies(&a->talk.steps.items[i], &b->talk.steps.items[i]))
            return false;
    return a->outcome == b->outcome;
}

static struct view head_of(const struct showing *showing, size_t step) {
    VEC_EACH (reply, &showing->talk.steps.items[step].replies)
        if (reply->data.len)
            return view_slice(buf_view(&reply->data), 0, HEAD_BYTES);
    return view_of(NULL, 0);
}

static size_t count_answered(const struct showing *showing) {
    size_t count = 0;
    for (size_t i = 0; i < showing->talk.steps.len; i++)
        count += head_of(showing, i).len > 0;
    return count;
}

static struct executor *start_judge(const struct vetting *vetting, enum executor_kind kind) {
    struct executor_config config = vetting->config;
    struct error ignored;
    config.kind = kind;
    return executor_start(&config, &ignored);
}

/* Plays a sample under another seed and date. */
static bool show_elsewhen(const struct vetting *vetting, const struct showing *sample,
                          struct showing *again) {
    struct vetting other = {.config = executor_config_complete(&vetting->config)};
    other.config.seed = ~other.config.seed;
    other.config.clock_s += OTHER_CLOCK_S;
    struct executor *judge = start_judge(&other, EXECUTOR_FORK);
    struct error ignored;
    bool shown = judge && show(judge, &sample->talk, again, &ignored);
    executor_free(judge);
    return shown;
}

/* Whether the step's reply begins the same under another seed and date. */
static bool is_constant(const struct vetting *vetting, const struct showing *sample, size_t step) {
    struct showing again = {0};
    bool constant = show_elsewhen(vetting, sample, &again) &&
                    view_equals(head_of(&again, step), head_of(sample, step));
    talk_free(&again.talk);
    return constant;
}

/* A fault behind a recorded token does not. */
static bool always_faults(const struct vetting *vetting, const struct showing *sample) {
    struct showing again = {0};
    bool faults = show_elsewhen(vetting, sample, &again) && is_fault(again.outcome);
    talk_free(&again.talk);
    return faults;
}

/* A real run differs in dates, ports and tokens, and may miss what was computed from those or
 * comes after a timer. So only what it does better than the model counts. */
static bool shows_model_wrong(const struct vetting *vetting, const struct showing *model,
                              const struct showing *real, struct buf *why) {
    if (is_fault(model->outcome) != is_fault(real->outcome)) {
        buf_printf(why, "a seed crashes or hangs it only %s",
                   is_fault(real->outcome) ? "over real sockets" : "under the runtime");
        return is_fault(real->outcome) || always_faults(vetting, model);
    }
    bool answers_more = !is_fault(model->outcome) && count_answered(real) > count_answered(model);
    for (size_t i = 0; i < model->talk.steps.len; i++) {
        struct view ours = head_of(model, i), theirs = head_of(real, i);
        if (view_equals(ours, theirs) || (answers_more && !theirs.len))
            continue;
        if (!answers_more && (!ours.len || !theirs.len || !is_constant(vetting, model, i)))
            return false;
        buf_printf(why, "step %zu of a seed is answered %s over real sockets", i,
                   ours.len ? "differently" : "only");
        return true;
    }
    return false;
}

/* What does not happen twice is no reason to be a hundred times slower. */
static bool needs_sockets(const struct vetting *vetting) {
    for (size_t i = 0; i < vetting->count; i++)
        if (vetting->samples[i].outcome == OUTCOME_UNREACHABLE) {
            buf_add_text(vetting->why,
                         lacks_listener(&vetting->samples[i])
                             ? "it forks for each connection, and a seed opens several"
                             : "it executes a program to serve a connection");
            return true;
        }
    if (vetting->cooperates) {
        buf_add_text(vetting->why, "it starts a second process that stays for the conversation");
        return true;
    }
    uint64_t end_ms = clock_now_ms() + REAL_BUDGET_MS;
    struct executor *judge = start_judge(vetting, EXECUTOR_SOCKET);
    if (judge && *executor_target(judge)->fallback) {
        buf_add_text(vetting->why, executor_target(judge)->fallback);
        executor_free(judge);
        return true;
    }
    struct showing real = {0};
    struct buf reason = {0};
    struct error ignored;
    size_t agreed = 0;
    int strikes = 0;
    while (judge && agreed < vetting->count && strikes < 2 &&
           (!agreed || strikes || clock_now_ms() < end_ms)) {
        const struct showing *model = &vetting->samples[agreed];
        reason.len = 0;
        if (!show(judge, &model->talk, &real, &ignored))
            break;
        strikes = shows_model_wrong(vetting, model, &real, &reason) ? strikes + 1 : 0;
        agreed += !strikes;
    }
    if (strikes == 2)
        buf_add(vetting->why, buf_view(&reason));
    else if (agreed)
        buf_printf(vetting->why, "it agrees with real sockets on %zu conversation%s", agreed,
                   agreed == 1 ? "" : "s");
    else
        buf_add_text(vetting->why, "the target could not be checked over real sockets");
    buf_free(&reason);
    talk_free(&real.talk);
    executor_free(judge);
    return strikes == 2;
}

/* Gives the kind that the sample calls for. It has run once, as have the others, so it now follows
 * whatever a rewind has left of them. */
static enum executor_kind judge_repetition(const struct vetting *vetting, struct executor *rewind,
                                           struct executor *fork, const struct showing *first) {
    struct showing rewound = {0}, forked = {0}, again = {0};
    struct error ignored;
    enum executor_kind kind = EXECUTOR_REWIND;
    if (show(rewind, &first->talk, &rewound, &ignored) &&
        show(fork, &first->talk, &forked, &ignored) && !same_showings(&rewound, &forked) &&
        show(fork, &first->talk, &again, &ignored)) {
        bool keeps_state = vetting->config.helpers || executor_target(rewind)->harness;
        if (same_showings(&forked, &again))
            kind = EXECUTOR_FORK;
        else if (!keeps_state && !same_showings(first, &rewound) && same_showings(first, &forked))
            kind = EXECUTOR_SOCKET;
    }
    talk_free(&rewound.talk);
    talk_free(&forked.talk);
    talk_free(&again.talk);
    return kind;
}

static enum executor_kind judge_repetitions(const struct vetting *vetting,
                                            struct executor *rewind) {
    struct executor *fork = start_judge(vetting, EXECUTOR_FORK);
    enum executor_kind kind = EXECUTOR_REWIND;
    for (size_t i = 0; fork && kind == EXECUTOR_REWIND && i < vetting->count; i++)
        if (!is_fault(vetting->samples[i].outcome))
            kind = judge_repetition(vetting, rewind, fork, &vetting->samples[i]);
    if (kind != EXECUTOR_REWIND)
        buf_set(vetting->why,
                view_of_text(kind == EXECUTOR_FORK
                                 ? "a seed is answered differently after a rewind"
                                 : "another of its processes remembers a case in the next"));
    else if (fork)
        buf_printf(vetting->why, "%sit agrees with fork on %zu", vetting->why->len ? "; " : "",
                   vetting->count);
    executor_free(fork);
    return kind;
}

static bool replace(struct executor **executor, struct executor_config config,
                    enum executor_kind kind, struct error *err) {
    config.kind = kind;
    executor_free(*executor);
    return (*executor = executor_start(&config, err));
}

static void note_single_client(struct executor *executor, struct buf *why) {
    const struct step opens[] = {{.kind = STEP_OPEN, .connection = 1},
                                 {.kind = STEP_OPEN, .connection = 2}};
    struct error ignored;
    const struct result *result =
        executor_run_one(executor, opens, COUNT_OF(opens), case_with(0), &ignored);
    if (result && result->outcome == OUTCOME_UNREACHABLE)
        buf_add_text(why, ". The target forks for each connection, so only --executor socket can "
                          "try several clients at once");
}

/* The runtime waits in vain for such a child, in every case. A rare one is still the lesser cost.
 */
static bool leaves_child_in_most(const struct executor *executor, size_t samples) {
    struct executor_stats stats;
    executor_stats(executor, &stats);
    return stats.outlasted > samples / 2;
}

bool executor_vet(struct executor **executor, const struct executor_config *config,
                  const struct talk *const *talks, size_t count, size_t seed_count, struct buf *why,
                  struct error *err) {
    const struct target_info *target = executor_target(*executor);
    if (config->kind != EXECUTOR_AUTO || target->kind != EXECUTOR_REWIND) {
        buf_add_text(why, target->fallback);
        return true;
    }
    struct executor_config found = *config;
    found.client = target->client;
    if (target->listener_count)
        found.port = target->listeners[0];
    struct vetting vetting = {found, .why = why};
    vetting.config.breakpoints = BREAKPOINTS_NONE;
    bool ok = true;
    size_t wanted = MIN(count, (size_t)MAX_SAMPLES);
    for (size_t i = 0; ok && i < wanted && !vetting.cooperates; i++) {
        size_t index = i * count / wanted;
        struct showing *sample = &vetting.samples[vetting.count];
        ok = show(*executor, talks[index], sample, err);
        vetting.count += index < seed_count || !lacks_listener(sample);
        vetting.cooperates = leaves_child_in_most(*executor, wanted);
    }

    if (target->harness)
        buf_add_text(why, "a harness has no sockets");
    enum executor_kind kind = EXECUTOR_REWIND;
    if (ok)
        kind = !target->harness && needs_sockets(&vetting) ? EXECUTOR_SOCKET
                                                           : judge_repetitions(&vetting, *executor);
    if (kind != EXECUTOR_REWIND)
        ok = replace(executor, found, kind, err);
    if (ok && executor_target(*executor)->kind != EXECUTOR_SOCKET)
        note_single_client(*executor, why);
    for (size_t i = 0; i < MAX_SAMPLES; i++)
        talk_free(&vetting.samples[i].talk);
    return ok;
}
