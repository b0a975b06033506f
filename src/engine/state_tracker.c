#include "engine/state_tracker.h"

#include "engine/states.h"

struct state_tracker {
    struct tree tree;
    struct states states;
    struct tree_node *last; /* of the present conversation */
};

struct state_tracker *state_tracker_new(enum state_signal signal, const struct spec *spec) {
    struct state_tracker *tracker = NEW(struct state_tracker);
    tracker->states = (struct states){.signal = signal, .spec = spec};
    tracker->last = &tracker->tree.root;
    return tracker;
}

void state_tracker_free(struct state_tracker *tracker) {
    if (!tracker)
        return;
    states_free(&tracker->states);
    tree_free(&tracker->tree);
    free(tracker);
}

void state_tracker_begin(struct state_tracker *tracker, const struct target_info *target) {
    tracker->states.harness = target->harness;
    tracker->last = &tracker->tree.root;
}

const char *state_tracker_step(struct state_tracker *tracker, const struct step *step,
                               const struct step_result *result) {
    struct tree_node *before = tracker->last;
    tracker->last = tree_find(&tracker->tree, before, step);
    if (!tracker->last) {
        tracker->last = tree_add(&tracker->tree, before, step);
        states_enter(&tracker->states, tracker->last, result, false);
    }
    return state_name(before->after.state);
}
