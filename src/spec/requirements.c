#include "spec/requirements.h"

#include "spec/builder.h"

/* Declaring */

bool declare_requirement(struct call *call) {
    struct spec_builder *builder = builder_of(call);
    struct requirement_draft draft = {
        .guarded = argument_names(call, "messages"),
        .after = argument_names(call, "after"),
        .secret = script_keep(call->script, argument_bytes(call, "secret", "")),
        .grants_shell = argument_flag(call, "grants_shell", false),
    };
    if (!draft.guarded.len || !draft.after.len)
        return call_expects(call, draft.guarded.len > 0, "a message, or a list of them");
    if (builder->requirements.len == SPEC_MAX_REQUIREMENTS)
        return script_fail(call->script, call->place,
                           "more than the limit of %d rules; one can name many messages",
                           SPEC_MAX_REQUIREMENTS);
    if (value_is_given(argument(call, "refusal")))
        draft.refusal = pattern_from_argument(&builder->spec->patterns, call,
                                              call_index(call, "refusal"), MATCH_WHOLE);
    VEC_PUSH(&builder->requirements, draft);
    return true;
}

static struct message_list link_messages(struct spec_builder *builder, struct names names,
                                         struct message_list excluded) {
    struct message_list list = {SCRIPT_NEW(builder->script, const struct message *, names.len)};
    VEC_EACH (name, &names) {
        const struct message_draft *draft = builder_need(builder, *name, false);
        if (draft && draft->message.kind != STEP_SEND)
            script_fail(builder->script, name->place, "'%s' is an action, and no message",
                        name->text);
        else if (draft && message_list_has(excluded, &draft->message))
            script_fail(builder->script, name->place, "'%s' cannot come only after itself",
                        name->text);
        else if (draft)
            list.items[list.len++] = &draft->message;
    }
    return list;
}

/* The rules of a carrier that has another description inside are left out, like its replies. */
void link_requirements(struct spec_builder *builder) {
    struct spec *spec = builder->spec;
    VEC_EACH (draft, &builder->requirements) {
        struct message_list after = link_messages(builder, draft->after, (struct message_list){0});
        if (after.len && after.items[0]->form->of_carrier)
            continue;
        bool has_own_replies = true;
        VEC_EACH (login, &after)
            has_own_replies &= builder_find(builder, (*login)->name)->has_expect;
        spec->requirements[spec->requirement_count++] =
            (struct requirement){link_messages(builder, draft->guarded, after),
                                 after,
                                 draft->refusal,
                                 draft->secret,
                                 has_own_replies,
                                 draft->grants_shell};
    }
}

const struct requirement *spec_requirement(const struct spec *spec, size_t index) {
    return spec && index < spec->requirement_count ? &spec->requirements[index] : NULL;
}

/* Following a conversation */

static uint16_t bit_of(uint8_t connection) {
    return (uint16_t)(1U << ((connection - 1U) % TALK_MAX_CONNECTIONS));
}

bool logins_have(const struct logins *logins, size_t requirement, uint8_t connection) {
    return logins->connections[requirement] & bit_of(connection);
}

bool logins_complete(const struct spec *spec, const struct logins *logins, uint8_t connection) {
    for (size_t i = 0; spec_requirement(spec, i); i++)
        if (!logins_have(logins, i, connection))
            return false;
    return true;
}

bool logins_grant_shell(const struct spec *spec, const struct logins *logins) {
    for (size_t i = 0; spec_requirement(spec, i); i++)
        if (spec->requirements[i].grants_shell && logins->connections[i])
            return true;
    return false;
}

static bool keeps_its_head(const struct spec *spec, const struct step *step) {
    struct instance *sent = &spec->scratch->requirements_sent;
    return instance_from_step(sent, spec, step) &&
           instance_heads_equal(sent, sent->message->form->prototype);
}

static bool keeps_its_commands(const struct spec *spec, const struct step *step) {
    struct instance *sent = &spec->scratch->requirements_sent;
    bool keeps = instance_from_step(sent, spec, step);
    for (size_t i = 0; keeps && i < sent->parts.len; i++) {
        const struct node *node = instance_node(sent, i);
        keeps = node->role != ROLE_COMMAND ||
                view_equals(instance_bytes_of(sent, i), node->initial.bytes);
    }
    return keeps;
}

static size_t count_lines(const struct buf *bytes) {
    size_t count = 0;
    for (size_t i = 0; i < bytes->len; i++)
        count += bytes->data[i] == '\n';
    return count;
}

/* Whether the step is one message of the description, and that is no login. */
static bool is_other_message(const struct spec *spec, const struct requirement *requirement,
                             const struct step *step) {
    const struct message *message = spec_find_message(spec, step->name);
    if (!message || message_list_has(requirement->after, message))
        return false;
    return message->form->of_carrier ||
           (keeps_its_head(spec, step) &&
            count_lines(&step->data) == count_lines(&message->form->prototype->bytes));
}

/* A server greets as it opens a connection, and no greeting accepts a login. */
void logins_observe(const struct spec *spec, struct logins *logins, const struct step *step) {
    bool opens = step->kind == STEP_OPEN || step->kind == STEP_ACCEPT;
    for (size_t i = 0; spec_requirement(spec, i); i++) {
        if (opens)
            logins->connections[i] &= (uint16_t)~bit_of(step->connection);
        /* The reply to a login may come late or in part. */
        if (step->kind == STEP_FAULT && step->fault.kind == FAULT_STALL)
            logins->connections[i] |= bit_of(step->connection);
        /* Then any success looks like a login, and so does the silence after part of one. */
        if (!spec->requirements[i].has_own_replies && step->kind == STEP_SEND &&
            !logins_have(logins, i, step->connection)) {
            if (is_other_message(spec, &spec->requirements[i], step))
                continue;
            logins->connections[i] |= step->replies.len ? 0 : bit_of(step->connection);
        }
        VEC_EACH (reply, &step->replies) {
            if (reply->kind != REPLY_DATA || logins_have(logins, i, reply->connection) ||
                (opens && reply->connection == step->connection))
                continue;
            if (replies_may_accept(spec, spec->requirements[i].after, buf_view(&reply->data)))
                logins->connections[i] |= bit_of(reply->connection);
        }
    }
}

const struct requirement *requirement_guarding(const struct spec *spec, const struct step *step) {
    const struct message *message = spec_find_message(spec, step->name);
    for (size_t i = 0; message && spec_requirement(spec, i); i++)
        if (message_list_has(spec->requirements[i].guarded, message) &&
            keeps_its_commands(spec, step))
            return &spec->requirements[i];
    return NULL;
}

const struct requirement *requirement_broken_by(const struct spec *spec,
                                                const struct logins *logins,
                                                const struct step *step) {
    const struct message *message = spec_find_message(spec, step->name);
    for (size_t i = 0; message && spec_requirement(spec, i); i++)
        if (!logins_have(logins, i, step->connection) &&
            message_list_has(spec->requirements[i].guarded, message) &&
            reply_first(spec, step).succeeded && keeps_its_head(spec, step))
            return &spec->requirements[i];
    return NULL;
}

bool requirement_is_refusal(const struct requirement *requirement, const char *class) {
    return requirement->refusal &&
           pattern_match(requirement->refusal, view_of_text(class), NULL, NULL);
}
