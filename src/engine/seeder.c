#include "engine/seeder.h"

enum { SEED_FLIGHTS = 32 };

void seeder_free(struct seeder *seeder) {
    recording_free(&seeder->recording);
}

/* The node after which a conversation is played. Another worker's find mostly begins with steps
 * that the tree has, and those need not be looked at again. */
static struct node *prefix_of(struct tree *tree, const struct talk *talk, enum arrival arrival) {
    struct node *node = &tree->root;
    while (arrival == ARRIVAL_SHARED && node->depth < talk->steps.len) {
        struct node *next = tree_find(tree, node, &talk->steps.items[node->depth]);
        if (!next)
            break;
        node = next;
    }
    return node;
}

bool seeder_would_play(const struct seeder *seeder, const struct talk *talk, enum arrival arrival) {
    return prefix_of(&seeder->corpus->tree, talk, arrival)->depth < talk->steps.len;
}

/* Another worker's finds come in runs from one visit, and so begin alike. What two in a row have in
 * common gets a snapshot, once replaying it has cost as much as taking one. */
static bool move_to(struct seeder *seeder, struct node *prefix, struct error *err) {
    struct runner *runner = seeder->runner;
    struct node *snapshot = runner_snapshot_before(runner, prefix);
    struct node *common = seeder->last_prefix ? seeder->last_prefix : snapshot;
    while (!node_leads_to(common, prefix))
        common = common->parent;
    for (const struct node *node = common; node->depth > snapshot->depth; node = node->parent)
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

static struct admission_request request_for(const struct seeder *seeder, enum arrival arrival) {
    if (arrival == ARRIVAL_SAVED || arrival == ARRIVAL_SHARED)
        return (struct admission_request){.changed = NO_STEP,
                                          .slowness = seeder->runner->slowness,
                                          .shared = arrival == ARRIVAL_SHARED};
    /* A seed meets the target cold, so the time that it took says little. */
    return (struct admission_request){.least_steps = seeder->recording.talk.steps.len,
                                      .novelty = NOVELTY_MINOR,
                                      .changed = NO_STEP,
                                      .slowness = 1,
                                      .seed = true};
}

bool seeder_add(struct seeder *seeder, const struct talk *talk, enum arrival arrival,
                struct error *err) {
    struct recording *recording = &seeder->recording;
    struct node *prefix = prefix_of(&seeder->corpus->tree, talk, arrival);
    if (!move_to(seeder, prefix, err) ||
        !runner_play(seeder->runner, talk->steps.items + prefix->depth,
                     talk->steps.len - prefix->depth, case_with(CASE_ALL_FEATURES), recording, err))
        return false;
    if (!recording->result.crash)
        seeder->slowest_ns = MAX(seeder->slowest_ns, recording->result.elapsed_ns);

    struct execution run = runner_execution(seeder->runner, recording);
    const struct feature_list *features = corpus_new_features(seeder->corpus, &run);
    if (features->len)
        feedback_credit(seeder->corpus, &features->items[0]);
    struct admission_request request = request_for(seeder, arrival);
    struct admission admission = corpus_admit(seeder->corpus, prefix, recording, &request);
    return arrival != ARRIVAL_SEED || !admission.last ||
           reporter_found(seeder->runner->reporter, admission.last, err);
}

/* Consumes the conversation. */
static bool add_own_seed(struct seeder *seeder, struct talk *talk, struct error *err) {
    bool added = seeder_add(seeder, talk, ARRIVAL_SEED, err);
    talk_free(talk);
    return added;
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
