/* Has a client without a login announce a very long message, and not send it. A server that trusts
 * the length sets that much memory aside.
 *
 * Mutation does the same to the corpus, but that has few messages that a server refuses. So this
 * goes once through each length of each login, and of each message that needs one. */
#include "engine/stages/stage.h"
#include "spec/form.h"

enum {
    /* Enough for the oracle, and still under the limits that protocols commonly have. */
    ANNOUNCED_BYTES = KEPT_LARGE_BYTES / 2 * 3,
    LEAST_BITS = 28,
    MAX_ANNOUNCEMENTS = 256,
};

struct announcement_stage {
    bool has_swept[SPEC_MAX_REQUIREMENTS];
    struct talk announcements;
};

static void announce_each_length(struct talk *out, const struct message *message) {
    const struct instance *usual = message->form->prototype;
    struct instance lying = {0};
    for (size_t part = 0; part < usual->parts.len && out->steps.len < MAX_ANNOUNCEMENTS; part++) {
        const struct node *node = instance_node(usual, part);
        if (node->role != ROLE_LENGTH || node->kind != NODE_INTEGER || node->bits < LEAST_BITS)
            continue;
        instance_copy(&lying, usual);
        instance_set_number(&lying, part, ANNOUNCED_BYTES);
        lying.parts.items[part].kept = true;
        instance_render(&lying, NULL);
        instance_to_step(&lying, talk_add(out, STEP_SEND, 1));
    }
    instance_free(&lying);
}

/* Whether the client could now begin the rule's login. */
static bool is_at_door(const struct tree_node *prefix, const struct requirement *rule,
                       size_t index) {
    return prefix->after.open & connection_bit(1) && !logins_have(&prefix->logins, index, 1) &&
           prefix->depth == 1 + message_layer_steps(rule->after.items[0]);
}

static bool plan(void *own, const struct round *round, size_t *count, struct error *err) {
    (void)err;
    struct announcement_stage *self = own;
    const struct requirement *rule;
    talk_truncate(&self->announcements, 0);
    for (size_t i = 0; (rule = spec_requirement(round->turn->config->spec, i)); i++) {
        if (self->has_swept[i] || !is_at_door(round->prefix, rule, i))
            continue;
        self->has_swept[i] = true;
        VEC_EACH (message, &rule->after)
            announce_each_length(&self->announcements, *message);
        VEC_EACH (message, &rule->guarded)
            announce_each_length(&self->announcements, *message);
    }
    *count = self->announcements.steps.len;
    return true;
}

static bool make(void *own, const struct round *round, size_t index, struct candidate *candidate) {
    (void)round;
    const struct announcement_stage *self = own;
    candidate_of_steps(candidate, &self->announcements.steps.items[index], 1);
    return true;
}

static void free_stage(void *own) {
    talk_free(&((struct announcement_stage *)own)->announcements);
}

const struct stage stage_announcements = {
    .name = "announcements",
    .oracle = "memory-before-login",
    .strategies = 1U << STRATEGY_HEAD,
    .self_size = sizeof(struct announcement_stage),
    .plan = plan,
    .make = make,
    .free = free_stage,
};
