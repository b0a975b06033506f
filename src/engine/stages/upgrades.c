/* Puts a message behind STARTTLS or AUTH TLS, in the same write, and goes on through the handshake.
 * The message is then sent once more, for a server that looks at its buffer only when input comes.
 *
 * A handshake is slow, and one message that the server answers is enough. So this tries a few, once
 * in a run: those that a client may send in place of the upgrade, or first of all. */
#include "engine/stages/stage.h"
#include "spec/form.h"

enum { MAX_MESSAGES = 6 };

struct upgrade_stage {
    VEC(struct talk) cases;
    size_t made; /* of those */
};

static bool is_worth_injecting(const struct upgrade *upgrade, const struct message *message) {
    size_t after_handshake = message->preamble.len - message_layer_steps(message);
    return message != upgrade->message && message->kind == STEP_SEND && message->connection == 1 &&
           !message->form->of_carrier && after_handshake <= upgrade->message->preamble.len;
}

static struct talk inject(const struct upgrade *upgrade, const struct message *last,
                          const struct message *message) {
    struct talk talk = {0};
    VEC_EACH (before, &last->preamble) {
        struct step *step = talk_add(&talk, STEP_SEND, 0);
        message_to_step(*before, step);
        if (*before == upgrade->message) {
            buf_add(&step->data, buf_view(&message->form->prototype->bytes));
            step_forget_name(step);
        }
    }
    message_to_step(last, talk_add(&talk, STEP_SEND, 0));
    message_to_step(message, talk_add(&talk, STEP_SEND, 0));
    return talk;
}

/* Whether the prefix is a beginning of the way to the upgrade, with no step changed. */
static bool leads_to_upgrade(const struct upgrade *upgrade, const struct tree_node *prefix) {
    struct message_list way = upgrade->message->preamble;
    if (!prefix->depth || prefix->depth > way.len + 1 || !node_is_live(prefix))
        return false;
    for (; prefix->depth > 1; prefix = prefix->parent)
        if (!prefix->seed || prefix->fields.message != way.items[prefix->depth - 2])
            return false;
    return true;
}

static bool plan(void *own, const struct round *round, size_t *count, struct error *err) {
    (void)err;
    struct upgrade_stage *self = own;
    const struct spec *spec = round->turn->config->spec;
    const struct upgrade *upgrade = spec_upgrade(spec);
    if (!leads_to_upgrade(upgrade, round->prefix))
        return true;
    struct message_list messages = self->cases.len ? (struct message_list){0} : spec_messages(spec);
    for (size_t i = 0, taken = 0; i < messages.len && taken < MAX_MESSAGES; i++) {
        if (!is_worth_injecting(upgrade, messages.items[i]))
            continue;
        taken++;
        VEC_EACH (last, &upgrade->last_messages)
            VEC_PUSH(&self->cases, inject(upgrade, *last, messages.items[i]));
    }
    *count = self->cases.len - self->made;
    return true;
}

/* A round may run out of time, and the next one then goes on. */
static bool make(void *own, const struct round *round, size_t index, struct candidate *candidate) {
    (void)index;
    struct upgrade_stage *self = own;
    const struct talk *talk = &self->cases.items[self->made++];
    size_t taken = round->prefix->depth - 1;
    candidate_of_steps(candidate, talk->steps.items + taken, talk->steps.len - taken);
    return true;
}

static void free_stage(void *own) {
    struct upgrade_stage *self = own;
    VEC_EACH (talk, &self->cases)
        talk_free(talk);
    VEC_FREE(&self->cases);
}

const struct stage stage_upgrades = {
    .name = "upgrades",
    .oracle = "plaintext-injection",
    .self_size = sizeof(struct upgrade_stage),
    .plan = plan,
    .make = make,
    .free = free_stage,
};
