#include "engine/seeder.h"

enum { SEED_FLIGHTS = 32 };

void seeder_free(struct seeder *seeder) {
    recording_free(&seeder->recording);
}

/* The node after which a conversation is played. Another job's find mostly begins with steps
 * that the tree has, and those need not be looked at again. */
static struct tree_node *prefix_of(struct tree *tree, const struct talk *talk,
                                   enum arrival arrival) {
    struct tree_node *node = &tree->root;
    while (arrival == ARRIVAL_SHARED && node->depth < talk->steps.len) {
        struct tree_node *next = tree_find(tree, node, &talk->steps.items[node->depth]);
        if (!next)
            break;
        node = next;
    }
    return node;
}

bool seeder_would_play(const struct seeder *seeder, const struct talk *talk, enum arrival arrival) {
    return prefix_of(&seeder->corpus->tree, talk, arrival)->depth < talk->steps.len;
}

/* Another job's finds come in runs from one visit, and so begin alike. What two in a row have in
 * common gets a snapshot, once replaying it has cost as much as taking one. */
static bool move_to(struct seeder *seeder, struct tree_node *prefix, struct error *err) {
    struct runner *runner = seeder->runner;
    struct tree_node *snapshot = runner_snapshot_before(runner, prefix);
    struct tree_node *common = seeder->last_prefix ? seeder->last_prefix : snapshot;
    while (!node_leads_to(common, prefix))
        common = common->parent;
    for (const struct tree_node *node = common; node->depth > snapshot->depth; node = node->parent)
        seeder->replayed_ns += node->cost_ns;
    if (common->depth > snapshot->depth && seeder->replayed_ns >= RUNNER_ASSUMED_SNAPSHOT_NS) {
        snapshot = common;
        seeder->replayed_ns = 0;
    }
    seeder->last_prefix = prefix;
    if (!runner_freeze_at(runner, snapshot, err))
        return false;
    runner_set_prefix(runner, prefix);
    return true;
}

static bool play(struct seeder *seeder, const struct talk *talk, struct tree_node *prefix,
                 struct error *err) {
    struct recording *recording = &seeder->recording;
    if (!move_to(seeder, prefix, err) ||
        !runner_play(seeder->runner, talk->steps.items + prefix->depth,
                     talk->steps.len - prefix->depth, case_with(CASE_ALL_FEATURES), recording, err))
        return false;
    if (!recording->result.crash)
        seeder->slowest_ns = MAX(seeder->slowest_ns, recording->result.elapsed_ns);
    return true;
}

/* Whether what was just played has a new feature. If so, its domain gets the credit. */
static bool credit_new_feature(struct seeder *seeder, bool seed) {
    struct execution run = runner_execution(seeder->runner, &seeder->recording);
    run.seed = seed;
    const struct feature_list *features = corpus_new_features(seeder->corpus, &run);
    if (features->len)
        feedback_credit(seeder->corpus, &features->items[0]);
    return features->len;
}

static size_t delivered_messages(const struct recording *recording) {
    size_t count = 0;
    for (size_t i = 0; i < result_sound_steps(&recording->result); i++)
        count += recording->result.steps[i].delivered &&
                 step_is_message(&recording->talk.steps.items[i]);
    return count;
}

/* A seed without a new feature is still kept if there is no coverage to judge it by, or if it is
 * the longest so far, which --schedule only:N may need. */
static bool seed_adds_something(struct seeder *seeder) {
    const struct corpus *corpus = seeder->corpus;
    return credit_new_feature(seeder, true) || corpus->coverage.edges == 0 ||
           delivered_messages(&seeder->recording) > corpus->seed_flights;
}

/* Keeps all that was just played. Returns its last new node, or NULL. */
static struct tree_node *admit_seed(struct seeder *seeder) {
    /* A seed meets the target cold, so the time that it took says little. */
    const struct admission_request request = {.least_steps = seeder->recording.talk.steps.len,
                                              .novelty = NOVELTY_MINOR,
                                              .changed = NO_STEP,
                                              .slowness = 1,
                                              .seed = true};
    return corpus_admit(seeder->corpus, seeder->runner->prefix, &seeder->recording, &request).last;
}

static bool admit_and_report_seed(struct seeder *seeder, struct error *err) {
    const struct tree_node *last = admit_seed(seeder);
    return !last || reporter_found(seeder->runner->reporter, last, err);
}

/* A saved conversation was once new. If a change has removed the branch that it took, it shows no
 * new feature now, and yet is the best test of that change. Returns the number of steps up to the
 * last that takes a new way through the lines aimed at. */
static size_t steps_wanted_by_aim(struct seeder *seeder) {
    const struct result *result = &seeder->recording.result;
    size_t count = result_sound_steps(result);
    while (count && !aim_sees_new_way(&seeder->corpus->aim, &result->steps[count - 1]))
        count--;
    return count;
}

static void admit_find_if_new(struct seeder *seeder, bool shared) {
    bool is_new = credit_new_feature(seeder, false);
    const struct admission_request request = {.least_steps = steps_wanted_by_aim(seeder),
                                              .novelty = NOVELTY_EDGE,
                                              .changed = NO_STEP,
                                              .slowness = seeder->runner->slowness,
                                              .shared = shared};
    if (is_new || request.least_steps)
        corpus_admit(seeder->corpus, seeder->runner->prefix, &seeder->recording, &request);
}

bool seeder_add(struct seeder *seeder, const struct talk *talk, enum arrival arrival,
                struct error *err) {
    bool is_find = arrival != ARRIVAL_SEED && arrival != ARRIVAL_SAVED_SEED;
    if (is_find && talk_fault_groups(talk) & ~seeder->runner->reporter->config->faults)
        return true;
    if (!play(seeder, talk, prefix_of(&seeder->corpus->tree, talk, arrival), err))
        return false;
    if (arrival == ARRIVAL_SEED)
        return !seed_adds_something(seeder) || admit_and_report_seed(seeder, err);
    if (arrival == ARRIVAL_SAVED_SEED) {
        credit_new_feature(seeder, true);
        admit_seed(seeder);
    } else {
        admit_find_if_new(seeder, arrival == ARRIVAL_SHARED);
    }
    return true;
}

/* The engine's own seeds are few, and are kept whatever they show. Consumes the conversation. */
static bool add_own_seed(struct seeder *seeder, struct talk *talk, struct error *err) {
    bool played = play(seeder, talk, &seeder->corpus->tree.root, err);
    talk_free(talk);
    if (played)
        credit_new_feature(seeder, true);
    return played && admit_and_report_seed(seeder, err);
}

static bool add_flights(struct seeder *seeder, struct error *err) {
    struct talk talk = {0};
    talk_add(&talk, STEP_OPEN, 1);
    for (size_t i = 0; i < SEED_FLIGHTS; i++)
        talk_add(&talk, STEP_PASS, 1);
    return add_own_seed(seeder, &talk, err);
}

static bool has_wait(const struct talk *talk) {
    VEC_EACH (step, &talk->steps)
        if (step->kind == STEP_WAIT)
            return true;
    return false;
}

/* Where time is real, a path with a wait is left out. It would hold up the start, and then every
 * case that runs after it. */
static bool add_paths(struct seeder *seeder, struct error *err) {
    const struct runner *runner = seeder->runner;
    while (seeder->paths_added < spec_path_count(runner->spec)) {
        struct talk talk = {0};
        spec_path_to_talk(runner->spec, spec_path(runner->spec, seeder->paths_added++), &talk);
        if (!executor_target(runner->executor)->can.virtual_time && has_wait(&talk))
            talk_free(&talk);
        else if (!add_own_seed(seeder, &talk, err))
            return false;
        else if (runner->reporter->stopping)
            break;
    }
    return true;
}

/* A line of text, bytes that all differ so that comparisons can be traced to them, and zeros. */
static bool add_generic_seeds(struct seeder *seeder, struct error *err) {
    uint8_t counting[32];
    for (size_t i = 0; i < sizeof counting; i++)
        counting[i] = (uint8_t)i;
    static const uint8_t zeros[32];
    const struct view messages[] = {view_of_text("word other 123\r\n"),
                                    view_of(counting, sizeof counting),
                                    view_of(zeros, sizeof zeros)};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        struct talk talk = {0};
        talk_add(&talk, STEP_OPEN, 1);
        talk_add_send(&talk, 1, messages[i]);
        if (!add_own_seed(seeder, &talk, err))
            return false;
    }
    return true;
}

bool seeder_prepare(struct seeder *seeder, struct error *err) {
    const struct spec *spec = seeder->runner->spec;
    if (seeder->corpus->states.harness) {
        seeder->prepared = true;
        return add_flights(seeder, err);
    }
    if (spec && !add_paths(seeder, err))
        return false;
    seeder->prepared = !spec || seeder->paths_added == spec_path_count(spec);
    return seeder->corpus->messages.len || add_generic_seeds(seeder, err);
}
