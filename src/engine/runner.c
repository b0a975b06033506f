#include "engine/runner.h"

/* Rough prices on the rewind executor. Only their proportions matter. */
enum {
    CASE_NS = 4000,
    SENDING_NS = 3000, /* the part of that which a result's time leaves out */
    STEP_NS = 1500,
    WORK_NS = 2,
    CRASH_NS = 2000000,
    HANG_NS = 100000000,
};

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

size_t result_sound_steps(const struct result *result) {
    bool sound = result->outcome == OUTCOME_IDLE || result->outcome == OUTCOME_EXITED;
    return result->step_count - (!sound && result->step_count);
}

uint64_t runner_case_ns(const struct runner *runner, const struct result *result) {
    return runner->repeatable || result->crash ? result_cost_ns(result)
                                               : SENDING_NS + result->elapsed_ns;
}

void runner_init(struct runner *runner, const struct engine_config *config, struct node *root) {
    const struct spec *spec = config->spec;
    *runner = (struct runner){config->executor, spec, config->repeatable, 1, .snapshots = {root}};
    if (spec) {
        runner->context = context_new(spec);
        runner->live = context_new(spec);
    }
    runner_set_prefix(runner, root);
}

void runner_free(struct runner *runner) {
    if (runner->spec) {
        context_free(runner->context);
        context_free(runner->live);
    }
    VEC_FREE(&runner->history);
    VEC_FREE(&runner->steps);
}

void take_free(struct take *take) {
    talk_free(&take->talk);
    VEC_FREE(&take->steps);
    VEC_FREE(&take->replies);
    VEC_FREE(&take->features);
    VEC_FREE(&take->comparisons);
}

static void set_prefix(struct runner *runner, struct node *prefix) {
    runner->prefix = prefix;
    runner->history.len = 0;
    VEC_RESERVE(&runner->history, prefix->depth);
    runner->history.len = prefix->depth;
    for (const struct node *node = prefix; node->parent; node = node->parent)
        runner->history.items[node->depth - 1] = &node->step;
    if (!runner->spec)
        return;
    context_reset(runner->context);
    VEC_EACH (step, &runner->history)
        context_observe(runner->context, *step);
}

void runner_set_prefix(struct runner *runner, struct node *prefix) {
    const struct node *snapshot = runner_snapshot(runner);
    REQUIRE(runner->batched == 0 && node_leads_to(snapshot, prefix));
    if (prefix != runner->prefix)
        set_prefix(runner, prefix);
    runner->steps.len = 0;
    for (size_t i = snapshot->depth; i < prefix->depth; i++)
        VEC_PUSH(&runner->steps, *runner->history.items[i]);
    runner->replayed = runner->steps.len;
}

static void count(struct runner *runner, const struct result *result) {
    if (result->outcome != OUTCOME_SKIPPED)
        runner->work_ns += result_cost_ns(result);
}

bool runner_freeze_at(struct runner *runner, struct node *node, struct error *err) {
    size_t depth = executor_depth(runner->executor);
    while (!node_leads_to(runner->snapshots[depth], node))
        depth--;
    if (depth == RUNNER_MAX_SNAPSHOTS && runner->snapshots[depth] != node)
        depth /= 2;
    if (depth < executor_depth(runner->executor)) {
        if (!executor_pop_to(runner->executor, depth, err))
            return false;
        runner->regressions++;
    }
    runner_set_prefix(runner, node);
    if (runner->replayed == 0)
        return true;

    const struct result *result =
        executor_push(runner->executor, runner->steps.items, runner->replayed, err);
    if (!result)
        return false;
    if (result->outcome == OUTCOME_IDLE) {
        runner->snapshots[depth + 1] = node;
        runner->progressions++;
    }
    runner_set_prefix(runner, runner_snapshot(runner));
    return true;
}

static bool is_dependent(const struct runner *runner, const struct step *step) {
    const struct message *message = step->name ? spec_find_message(runner->spec, step->name) : NULL;
    return message && (message->reads_sent || message->reads_replies);
}

bool runner_needs_play(const struct runner *runner, const struct step *steps, size_t count) {
    for (size_t i = 0; runner->spec && i < count; i++)
        if (is_dependent(runner, &steps[i]))
            return true;
    return false;
}

/* A layer, or a state that is replayed, has the steps go one at a time in any case. */
static bool goes_stepwise(const struct runner *runner) {
    return spec_has_layer(runner->spec) || !executor_target(runner->executor)->can.snapshots;
}

static struct step copy_without_replies(struct step step) {
    step.replies.len = 0;
    return step_copy(&step);
}

bool runner_precompute(struct runner *runner, struct step *steps, size_t count, size_t first,
                       struct talk *copies) {
    if (goes_stepwise(runner))
        return false;
    size_t end = 0;
    for (size_t i = first; i < count; i++) {
        if (!is_dependent(runner, &steps[i]))
            continue;
        if (spec_find_message(runner->spec, steps[i].name)->reads_replies)
            return false;
        end = i + 1;
    }
    talk_free(copies);
    context_copy(runner->live, runner->context);
    for (size_t i = 0; i < end; i++) {
        if (i >= first && is_dependent(runner, &steps[i])) {
            struct step copy = copy_without_replies(steps[i]);
            context_refresh(runner->live, &copy);
            VEC_PUSH(&copies->steps, steps[i] = copy);
        }
        if (i + 1 < end)
            context_sent_step(runner->live, &steps[i]);
    }
    return true;
}

enum { MAX_GUESS_CREDIT = 32, RETRY_GUESS_ONE_IN = 32 };

bool runner_may_guess(struct runner *runner) {
    if (goes_stepwise(runner))
        return false;
    return runner->guess_credit >= 0 || ++runner->guesses_declined % RETRY_GUESS_ONE_IN == 0;
}

bool runner_guessed_right(struct runner *runner, const struct step *steps,
                          const struct result *result) {
    size_t end = result->step_count;
    while (end && !is_dependent(runner, &steps[end - 1]))
        end--;
    context_copy(runner->live, runner->context);
    bool right = true;
    for (size_t i = 0; i < end; i++) {
        right = !context_finds_stale(runner->live, &steps[i]);
        if (!right || i + 1 == end)
            break;
        context_sent_step(runner->live, &steps[i]);
        for (size_t k = 0; k < result->steps[i].reply_count; k++) {
            const struct reply_view *reply = &result->steps[i].replies[k];
            if (reply->kind != REPLY_CLOSED)
                context_reply(runner->live, reply->connection, reply->data);
        }
    }
    runner->guess_credit = right ? MIN(runner->guess_credit + 1, (int)MAX_GUESS_CREDIT)
                                 : MAX(runner->guess_credit - 1, -2);
    return right;
}

/* The steps to replay and then these, valid until the next call. */
static const struct step *after_replay(struct runner *runner, const struct step *steps,
                                       size_t count) {
    if (runner->replayed == 0)
        return steps;
    runner->steps.len = runner->replayed;
    VEC_RESERVE(&runner->steps, count);
    for (size_t i = 0; i < count; i++)
        runner->steps.items[runner->replayed + i] = steps[i];
    return runner->steps.items;
}

bool runner_add(struct runner *runner, const struct step *steps, size_t count,
                struct case_options options) {
    bool added = executor_add(runner->executor, after_replay(runner, steps, count),
                              runner->replayed + count, options);
    runner->batched += added;
    return added;
}

const struct result *runner_run(struct runner *runner, struct error *err) {
    size_t batched = runner->batched;
    runner->batched = 0;
    const struct result *results = batched ? executor_run(runner->executor, err) : runner->results;
    for (size_t i = 0; results && i < batched; i++) {
        count(runner, &results[i]);
        runner->results[i] = result_after(results[i], runner->replayed);
    }
    return results ? runner->results : NULL;
}

#define VEC_APPEND(vec, from, count)                                                               \
    for (size_t at_ = 0; at_ < (count); at_++)                                                     \
    VEC_PUSH(vec, (from)[at_])

/* Adds the result of the take's next steps. Its pointers are set by finish(). */
static void absorb(struct take *take, const struct result *part, size_t count) {
    result_record_replies(part, take->talk.steps.items + take->steps.len, count);
    for (size_t i = 0; i < part->step_count; i++) {
        const struct step_result *step = &part->steps[i];
        VEC_EACH (reply, &take->talk.steps.items[take->steps.len].replies)
            VEC_PUSH(&take->replies, {reply->kind, reply->connection, buf_view(&reply->data)});
        VEC_APPEND(&take->features, step->features, step->feature_count);
        VEC_APPEND(&take->comparisons, step->comparisons, step->comparison_count);
        VEC_PUSH(&take->steps, *step);
    }
    uint64_t elapsed_ns = take->result.elapsed_ns + part->elapsed_ns;
    take->result = *part;
    take->result.elapsed_ns = elapsed_ns;
}

static void finish(struct take *take) {
    const struct reply_view *replies = VEC_RESERVE(&take->replies, 1);
    const uint32_t *features = VEC_RESERVE(&take->features, 1);
    const struct comparison *comparisons = VEC_RESERVE(&take->comparisons, 1);
    VEC_EACH (step, &take->steps) {
        step->replies = replies;
        step->features = features;
        step->comparisons = comparisons;
        replies += step->reply_count;
        features += step->feature_count;
        comparisons += step->comparison_count;
    }
    take->result.steps = take->steps.items;
    take->result.step_count = take->steps.len;
}

static void begin(struct take *take, const struct step *steps, size_t count) {
    talk_free(&take->talk);
    VEC_RESERVE(&take->talk.steps, count + 1);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&take->talk.steps, copy_without_replies(steps[i]));
    take->steps.len = take->replies.len = take->features.len = take->comparisons.len = 0;
    take->result = (struct result){.outcome = OUTCOME_IDLE};
}

/* How many of the steps, short of the last, the tree has already. */
static size_t familiar_steps(const struct node *node, const struct step *steps, size_t total) {
    size_t count = 0;
    for (size_t i = 0; count + 1 < total && i < node->children.len;) {
        if (!step_same_action(&node->children.items[i++]->step, &steps[count]))
            continue;
        node = node->children.items[i - 1];
        count++;
        i = 0;
    }
    return count;
}

bool runner_play(struct runner *runner, const struct step *steps, size_t total,
                 struct case_options options, struct take *take, struct error *err) {
    begin(take, steps, total);
    struct step *own = take->talk.steps.items;
    if (runner->spec)
        context_copy(runner->live, runner->context);

    unsigned expensive = options.flags & CASE_ALL_FEATURES & ~runner_cheap_feature_flags(runner);
    size_t familiar = expensive ? familiar_steps(runner->prefix, own, total) : 0;

    /* Each stretch runs up to the next step that must see the replies so far. Where known features
     * are expensive, the steps that have shown tnovel_descendants before are a stretch too. */
    for (size_t start = 0, end = 0, replayed = runner->replayed;
         end < total && take->result.outcome == OUTCOME_IDLE; start = end, replayed = 0) {
        unsigned spared = replayed || start < familiar ? expensive : 0;
        if (!spared || familiar) {
            if (runner->spec)
                context_refresh(runner->live, &own[start]);
            for (end = start + 1;
                 end < total && end != familiar && !runner_needs_play(runner, &own[end], 1);)
                end++;
        }
        unsigned continuation = end < total ? CASE_CONTINUES : 0;
        if (steps_accept(&own[end], total - end))
            continuation |= CASE_ACCEPTS_LATER;
        struct case_options these = options;
        these.flags = (options.flags & ~spared) | continuation | CASE_SAMPLED;
        const struct result *result = executor_run_one(
            runner->executor, replayed ? after_replay(runner, own, end) : &own[start],
            replayed + end - start, these, err);
        if (!result)
            return false;
        count(runner, result);
        struct result part = result_after(*result, replayed);
        absorb(take, &part, end - start);
        for (size_t i = start; runner->spec && end < total && i < end; i++)
            context_observe(runner->live, &own[i]);
    }
    finish(take);
    /* The traps of a expensive take say nothing of its steps, which have just been played without.
     */
    if (!expensive)
        runner->slowness =
            (double)runner_case_ns(runner, &take->result) / (double)result_cost_ns(&take->result);
    take->slowness = runner->slowness;
    return true;
}
