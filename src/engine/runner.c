#include "engine/runner.h"

enum {
    SENDING_NS = 3000, /* the part of a case's time that its result leaves out */
    MAX_GUESS_CREDIT = 32,
    MIN_GUESS_CREDIT = -2,
    RETRY_GUESS_ONE_IN = 32,
};

uint64_t runner_case_ns(const struct runner *runner, const struct result *result) {
    return runner->repeatable || result->crash ? result_cost_ns(result)
                                               : SENDING_NS + result->elapsed_ns;
}

double runner_slowness(const struct runner *runner, const struct result *result) {
    return (double)runner_case_ns(runner, result) / (double)result_cost_ns(result);
}

void runner_init(struct runner *runner, struct reporter *reporter, struct tree_node *root) {
    const struct spec *spec = reporter->config->spec;
    *runner = (struct runner){.executor = reporter->config->executor,
                              .spec = spec,
                              .reporter = reporter,
                              .repeatable = reporter->config->repeatable,
                              .snapshots = {root},
                              .slowness = 1};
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

static void load_history(struct runner *runner, struct tree_node *prefix) {
    runner->prefix = prefix;
    runner->history.len = 0;
    VEC_RESERVE(&runner->history, prefix->depth);
    runner->history.len = prefix->depth;
    for (const struct tree_node *node = prefix; node->parent; node = node->parent)
        runner->history.items[node->depth - 1] = &node->step;
    if (!runner->spec)
        return;
    context_reset(runner->context);
    VEC_EACH (step, &runner->history)
        context_observe(runner->context, *step);
}

void runner_set_prefix(struct runner *runner, struct tree_node *prefix) {
    const struct tree_node *snapshot = runner_snapshot(runner);
    REQUIRE(runner->batched == 0 && node_leads_to(snapshot, prefix));
    if (prefix != runner->prefix)
        load_history(runner, prefix);
    runner->steps.len = 0;
    for (size_t i = snapshot->depth; i < prefix->depth; i++)
        VEC_PUSH(&runner->steps, *runner->history.items[i]);
    runner->replayed = runner->steps.len;
}

static void count_work(void *owner, const struct result *result) {
    struct runner *runner = owner;
    if (result->outcome != OUTCOME_SKIPPED)
        runner->work_ns += result_cost_ns(result);
}

static size_t depth_before(const struct runner *runner, const struct tree_node *node) {
    size_t depth = executor_depth(runner->executor);
    while (!node_leads_to(runner->snapshots[depth], node))
        depth--;
    return depth;
}

struct tree_node *runner_snapshot_before(const struct runner *runner,
                                         const struct tree_node *node) {
    return runner->snapshots[depth_before(runner, node)];
}

bool runner_freeze_at(struct runner *runner, struct tree_node *node, struct error *err) {
    size_t depth = depth_before(runner, node);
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
    /* The target survived these steps when they were found, but a bug may not show every time. */
    const struct execution replay = {runner->snapshots[depth], runner->steps.items, result};
    if (result->crash && !reporter_judge(runner->reporter, &replay, err))
        return false;
    if (result->outcome == OUTCOME_IDLE) {
        runner->snapshots[depth + 1] = node;
        runner->progressions++;
    }
    runner_set_prefix(runner, runner_snapshot(runner));
    return true;
}

bool runner_needs_play(const struct runner *runner, const struct step *steps, size_t count) {
    for (size_t i = 0; runner->spec && i < count; i++)
        if (step_is_dependent(runner->spec, &steps[i]))
            return true;
    return false;
}

/* With a layer such as TLS, or without snapshots, no value can be known ahead or guessed. */
static bool goes_stepwise(const struct runner *runner) {
    return spec_has_layer(runner->spec) || !executor_target(runner->executor)->can.snapshots;
}

bool runner_precompute(struct runner *runner, struct step *steps, size_t count, size_t first,
                       struct talk *copies) {
    if (goes_stepwise(runner))
        return false;
    size_t end = 0;
    for (size_t i = first; i < count; i++) {
        if (!step_is_dependent(runner->spec, &steps[i]))
            continue;
        if (spec_find_message(runner->spec, steps[i].name)->reads_replies)
            return false;
        end = i + 1;
    }
    talk_free(copies);
    context_copy(runner->live, runner->context);
    for (size_t i = 0; i < end; i++) {
        if (i >= first && step_is_dependent(runner->spec, &steps[i])) {
            struct step copy = step_copy_without_replies(&steps[i]);
            context_refresh(runner->live, &copy);
            VEC_PUSH(&copies->steps, steps[i] = copy);
        }
        if (i + 1 < end)
            context_sent_step(runner->live, &steps[i]);
    }
    return true;
}

bool runner_may_guess(struct runner *runner) {
    if (goes_stepwise(runner))
        return false;
    return runner->guess_credit >= 0 || ++runner->guesses_declined % RETRY_GUESS_ONE_IN == 0;
}

bool runner_guessed_right(struct runner *runner, const struct execution *run) {
    const struct step *steps = run->steps;
    const struct result *result = run->result;
    size_t end = result->step_count;
    while (end && !step_is_dependent(runner->spec, &steps[end - 1]))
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
                                 : MAX(runner->guess_credit - 1, (int)MIN_GUESS_CREDIT);
    return right;
}

void runner_pin_guesses(struct runner *runner, struct talk *talk) {
    context_copy(runner->live, runner->context);
    VEC_EACH (step, &talk->steps) {
        if (context_finds_stale(runner->live, step))
            step_forget_name(step);
        context_observe(runner->live, step);
    }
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
        count_work(runner, &results[i]);
        runner->results[i] = result_after(results[i], runner->replayed);
    }
    return results ? runner->results : NULL;
}

static const struct tree_node *child_doing(const struct tree_node *node, const struct step *step) {
    VEC_EACH (child, &node->children)
        if (step_same_action(&(*child)->step, step))
            return *child;
    return NULL;
}

/* How many of the steps, short of the last, the tree has already. */
static size_t known_steps(const struct tree_node *node, const struct step *steps, size_t total) {
    size_t count = 0;
    while (count + 1 < total && (node = child_doing(node, &steps[count])))
        count++;
    return count;
}

bool runner_play(struct runner *runner, const struct step *steps, size_t count,
                 struct case_options options, struct recording *recording, struct error *err) {
    struct playing playing = {
        .executor = runner->executor,
        .spec = runner->spec,
        .context = runner->live,
        .options = options,
        .lead_in = runner->steps.items,
        .lead_in_count = runner->replayed,
        .after_stretch = count_work,
        .owner = runner,
    };
    playing.options.flags |= CASE_SAMPLED;
    recording_begin(recording, steps, count);
    if (runner->spec)
        context_copy(runner->live, runner->context);

    /* Where known features cost traps, the steps that have shown theirs before go without. */
    bool traps = options.flags & CASE_ALL_FEATURES && !runner_known_features_are_free(runner);
    if (traps) {
        struct playing untrapped = playing;
        untrapped.options.flags &= ~(unsigned)CASE_ALL_FEATURES;
        if (!recording_play(recording, &untrapped, known_steps(runner->prefix, steps, count), err))
            return false;
        playing.lead_in_count = 0;
    }
    if (!recording_play(recording, &playing, count, err))
        return false;
    if (!traps)
        runner->slowness = runner_slowness(runner, &recording->result);

    struct execution run = runner_execution(runner, recording);
    if (!reporter_judge(runner->reporter, &run, err))
        return false;
    reporter_poll(runner->reporter);
    return true;
}
