#include "exec/replayer.h"

#include "base/clock.h"

static void add_copies(struct talk *talk, const struct step *steps, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct step bare = steps[i];
        bare.replies.len = 0;
        VEC_PUSH(&talk->steps, step_copy(&bare));
    }
}

void replayer_release(struct replayer *replayer) {
    talk_free(&replayer->prefix);
    talk_free(&replayer->steps);
    arena_free(&replayer->result_memory);
}

bool replayer_add(struct executor *executor, const struct step *steps, size_t count,
                  struct case_options options) {
    struct replayer *replayer = (struct replayer *)executor;
    size_t bytes = replayer->batch_bytes;
    for (size_t i = 0; i < count; i++)
        bytes += steps[i].data.len;
    if (replayer->case_count == EXECUTOR_MAX_BATCH || bytes > EXECUTOR_MAX_CASE_BYTES)
        return false;
    add_copies(&replayer->steps, steps, count);
    replayer->cases[replayer->case_count++] = (struct replayer_case){count, options.flags};
    replayer->batch_bytes = bytes;
    return true;
}

static bool is_accept_ahead(const struct step *steps, size_t count, size_t index,
                            bool accepts_later) {
    return accepts_later || steps_accept(steps + index + 1, count - index - 1);
}

static enum features_wanted features_for(unsigned flags) {
    if (flags & CASE_UNMEASURED)
        return FEATURES_NONE;
    return flags & CASE_ALL_FEATURES ? FEATURES_ALL : FEATURES_UNKNOWN;
}

/* Gives the result of the last step that ran, or NULL. */
static const struct result *reach_state(struct replayer *replayer, bool accepts_later,
                                        struct error *err) {
    static const struct result idle = {.outcome = OUTCOME_IDLE};
    if (replayer->used && !replayer->ops->reset(replayer, err))
        return NULL;
    replayer->used = true;
    const struct step *steps = replayer->prefix.steps.items;
    size_t count = replayer->prefix.steps.len;
    const struct result *result = &idle;
    for (size_t i = 0; i < count && result && result->outcome == OUTCOME_IDLE; i++) {
        struct step_options options = {.accepts_later =
                                           is_accept_ahead(steps, count, i, accepts_later)};
        result = replayer->ops->step(replayer, &steps[i], options, err);
    }
    return result;
}

static bool run_case(struct replayer *replayer, const struct step *steps,
                     struct replayer_case given, struct result *whole, struct error *err) {
    *whole = (struct result){.outcome = OUTCOME_IDLE};
    bool accepts_later = given.flags & CASE_ACCEPTS_LATER;
    bool continued = replayer->continues;
    replayer->continues = false;
    if (!given.count && !(given.flags & CASE_CONTINUES))
        return true;
    if (!continued) {
        const struct result *last =
            reach_state(replayer, accepts_later || steps_accept(steps, given.count), err);
        if (!last)
            return false;
        struct result ending = result_after(*last, SIZE_MAX); /* it may have ended on the way */
        result_append(whole, &ending, &replayer->result_memory);
    }
    for (size_t i = 0; i < given.count && whole->outcome == OUTCOME_IDLE; i++) {
        struct step_options options = {
            .awaits_reply = given.flags & CASE_AWAITS_REPLY,
            .features = features_for(given.flags),
            .accepts_later = is_accept_ahead(steps, given.count, i, accepts_later),
            .last = i + 1 == given.count && !(given.flags & CASE_CONTINUES),
        };
        const struct result *part = replayer->ops->step(replayer, &steps[i], options, err);
        if (!part)
            return false;
        result_append(whole, part, &replayer->result_memory);
    }
    replayer->continues = whole->outcome == OUTCOME_IDLE && given.flags & CASE_CONTINUES;
    return true;
}

const struct result *replayer_run(struct executor *executor, struct error *err) {
    struct replayer *replayer = (struct replayer *)executor;
    uint64_t began_ns = clock_now_ns(), spent_ns = 0;
    const struct step *steps = VEC_RESERVE(&replayer->steps.steps, 1);
    size_t count = replayer->case_count;
    bool ok = true;
    arena_reset(&replayer->result_memory);
    for (size_t i = 0; i < count; i++)
        replayer->results[i] = (struct result){.outcome = OUTCOME_SKIPPED};
    for (size_t i = 0; ok && i < count && spent_ns / 1000000 < EXECUTOR_LONGEST_BATCH_MS; i++) {
        ok = run_case(replayer, steps, replayer->cases[i], &replayer->results[i], err);
        steps += replayer->cases[i].count;
        spent_ns = clock_now_ns() - began_ns;
    }
    replayer->run_ns += spent_ns;
    talk_truncate(&replayer->steps, 0);
    replayer->case_count = replayer->batch_bytes = 0;
    return ok ? replayer->results : NULL;
}

const struct result *replayer_push(struct executor *executor, const struct step *steps,
                                   size_t count, struct error *err) {
    struct replayer *replayer = (struct replayer *)executor;
    REQUIRE(!replayer->case_count);
    replayer->continues = false;
    const struct result *result = executor_run_one(executor, steps, count, case_with(0), err);
    if (result && result->outcome == OUTCOME_IDLE) {
        add_copies(&replayer->prefix, steps, count);
        replayer->prefix_len[++executor->depth] = replayer->prefix.steps.len;
    }
    return result;
}

bool replayer_pop_to(struct executor *executor, size_t depth, struct error *err) {
    struct replayer *replayer = (struct replayer *)executor;
    (void)err;
    talk_truncate(&replayer->prefix, replayer->prefix_len[depth]);
    replayer->continues = false;
    executor->depth = depth;
    return true;
}
