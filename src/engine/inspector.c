#include "engine/inspector.h"

enum {
    TIME_PART = 64,
    /* Much is new at the start, so there it gets a further part of the time, up to a limit. */
    EARLY_PART = 4,
    MOST_EARLY_NS = 200000000,
    LEAST_SESSION_SNAPSHOTS = 8, /* what it must be able to afford, since those are lost */

    /* Where time is counted work: an inspection is this many plays, each with a round trip. */
    USUAL_PLAYS = 6,
    ROUND_TRIP_NS = 20000,

    MAX_SHAPED = 256,
    MAX_SHAPES = 1 << 16,
};

void inspector_free(struct inspector *inspector) {
    VEC_EACH (talk, &inspector->shaped)
        talk_free(talk);
    VEC_FREE(&inspector->shaped);
    map_free(&inspector->shapes);
    recording_free(&inspector->recording);
}

static uint64_t order_of(size_t len) {
    return (uint64_t)__builtin_clzll(len + 1);
}

static size_t recorded_reply_len(const struct step *step) {
    size_t len = 0;
    VEC_EACH (reply, &step->replies)
        len += reply->data.len;
    return len;
}

/* A refusal may be longer too, and mostly begins with another byte. */
bool inspector_wants(struct inspector *inspector, const struct execution *run, size_t index,
                     const struct tree_node *origin) {
    if (!origin || index >= result_sound_steps(run->result) || inspector->shaped.len == MAX_SHAPED)
        return false;
    const struct step_result *result = &run->result->steps[index];
    size_t sent = run->steps[index].data.len, answered = 0;
    for (size_t i = 0; i < result->reply_count; i++)
        answered += result->replies[i].data.len;
    if (!answered || answered + origin->step.data.len <= recorded_reply_len(&origin->step) + sent)
        return false;
    if (inspector->shapes.len == MAX_SHAPES)
        map_clear(&inspector->shapes);
    uint64_t sizes = order_of(sent) << 8 | order_of(answered);
    return map_add(&inspector->shapes,
                   view_hash(view_slice(result->replies[0].data, 0, 1), origin->hash + sizes), 0);
}

/* Replies may take megabytes, and the inspection gets them anew. */
void inspector_offer(struct inspector *inspector, const struct execution *run) {
    struct talk *talk = VEC_ADD(&inspector->shaped);
    node_to_talk(run->prefix, talk);
    VEC_EACH (step, &talk->steps)
        step_clear_replies(step);
    for (size_t i = 0; i < run->result->step_count; i++)
        VEC_PUSH(&talk->steps, step_copy_without_replies(&run->steps[i]));
}

/* A node with children is played on the way to them. */
static const struct tree_node *next_leaf(struct inspector *inspector) {
    while (inspector->next_node < inspector->tree->nodes.len) {
        const struct tree_node *node = inspector->tree->nodes.items[inspector->next_node++];
        if (!node->children.len)
            return node;
    }
    return NULL;
}

static bool has_work(const struct inspector *inspector) {
    return inspector->shaped.len || inspector->next_node < inspector->tree->nodes.len;
}

/* The two kinds take turns. */
static bool take_next(struct inspector *inspector, struct talk *talk) {
    bool prefers_shaped = inspector->shaped.len && inspector->inspected++ % 2;
    const struct tree_node *leaf = prefers_shaped ? NULL : next_leaf(inspector);
    if (leaf)
        node_to_talk(leaf, talk);
    else if (inspector->shaped.len)
        *talk = inspector->shaped.items[--inspector->shaped.len];
    return talk->steps.len;
}

static bool stop_after(struct inspector *inspector, struct talk *talk, struct error *err) {
    size_t len = talk->steps.len;
    if (len <= TALK_MAX_STEPS)
        talk_add(talk, STEP_STOP, 1);
    bool ok = runner_play(inspector->runner, talk->steps.items, talk->steps.len,
                          case_with(CASE_UNMEASURED), &inspector->recording, err);
    talk_truncate(talk, len);
    return ok;
}

/* Only the clock tells what a proof costs, so counted work makes do with the usual. */
static bool inspect(struct inspector *inspector, struct talk *talk, struct error *err) {
    struct runner *runner = inspector->runner;
    const struct engine_config *config = runner->reporter->config;
    uint64_t start_ns = config->now_ns(), start_work_ns = runner->work_ns;
    bool ok = stop_after(inspector, talk, err) && reporter_sample(runner->reporter, talk, err);
    inspector->spent_ns += runner->repeatable
                               ? USUAL_PLAYS * (runner->work_ns - start_work_ns + ROUND_TRIP_NS)
                               : config->now_ns() - start_ns;
    return ok;
}

bool inspector_run(struct inspector *inspector, uint64_t fuzzed_ns, struct error *err) {
    struct runner *runner = inspector->runner;
    const struct target_info *target = executor_target(runner->executor);
    uint64_t earned_ns =
        fuzzed_ns / TIME_PART + MIN(fuzzed_ns / EARLY_PART, (uint64_t)MOST_EARLY_NS);
    if (!target->can.owns_target || target->harness || !has_work(inspector) ||
        earned_ns <
            inspector->spent_ns + (uint64_t)LEAST_SESSION_SNAPSHOTS * RUNNER_ASSUMED_SNAPSHOT_NS)
        return true;

    inspector->spent_ns += executor_depth(runner->executor) * RUNNER_ASSUMED_SNAPSHOT_NS;
    bool ok = runner_freeze_at(runner, &inspector->tree->root, err);
    for (struct talk talk = {0}; ok && inspector->spent_ns < earned_ns &&
                                 !runner->reporter->stopping && take_next(inspector, &talk);
         talk_free(&talk))
        ok = inspect(inspector, &talk, err);
    return ok;
}
