#include "spec/dissect.h"
#include "spec/internal.h"

struct context *context_new(const struct spec *spec) {
    struct context *context = NEW(struct context);
    context->spec = spec;
    context->slots = xcalloc(spec->slots.len + 1, sizeof *context->slots);
    context->cells = xcalloc(script_cell_count(spec->script) + 1, sizeof *context->cells);
    context_reset(context);
    return context;
}

void context_free(struct context *context) {
    if (!context)
        return;
    for (size_t i = 0; i < context->spec->slots.len; i++)
        buf_free(&context->slots[i].bytes);
    for (size_t i = 0; i < script_cell_count(context->spec->script); i++)
        cell_free(&context->cells[i]);
    buf_free(&context->undecoded);
    free(context->slots);
    free(context->cells);
    free(context);
}

void context_reset(struct context *context) {
    for (size_t i = 0; i < context->spec->slots.len; i++)
        context->slots[i].known = false;
    script_reset_cells(context->spec->script, context->cells);
    context->undecoded.len = 0;
}

static void fill_slot(struct context_slot *slot, const struct node *node, struct view bytes) {
    slot->known = true;
    slot->node = node;
    buf_set(&slot->bytes, bytes);
}

void context_copy(struct context *into, const struct context *from) {
    if (into == from)
        return;
    for (size_t i = 0; i < from->spec->slots.len; i++) {
        const struct context_slot *slot = &from->slots[i];
        into->slots[i].known = false;
        if (slot->known)
            fill_slot(&into->slots[i], slot->node, buf_view(&slot->bytes));
    }
    for (size_t i = 0, count = script_cell_count(from->spec->script); i < count; i++)
        cell_set(&into->cells[i], from->cells[i].value);
    buf_set(&into->undecoded, buf_view(&from->undecoded));
}

bool hook_call(const struct spec *spec, const struct hook *hook, struct cell *cells,
               const struct value *args, size_t count, struct value *result) {
    if (!hook->function.kind)
        return false;
    script_begin(spec->script, cells, true);
    return script_call(spec->script, hook->place, hook->function, args, count, result);
}

static void notify(struct context *context, const struct hook *hook, struct value argument) {
    hook_call(context->spec, hook, context->cells, &argument, 1, &argument);
}

void context_sent_fields(struct context *context, const struct instance *instance) {
    const struct form *form = instance->message->form;
    for (const struct tap *tap = form->taps; tap; tap = tap->next) {
        size_t part = instance_nearest(instance, 0, tap->node);
        if (part != SIZE_MAX)
            fill_slot(&context->slots[tap->slot], &form->nodes[tap->node],
                      instance_bytes_of(instance, part));
    }
}

/* Whether the bytes are the carrier's own, and not something that it carries. */
static bool is_carriers(const struct spec *spec, const struct message *message, struct view bytes) {
    if (!spec->carrying)
        return spec->has_carrier;
    return message ? message->form->of_carrier : carrier_frame(spec, bytes) > 0;
}

static void note_action(struct context *context, const struct message *message, enum step_kind kind,
                        uint8_t connection, struct view bytes) {
    const struct spec *spec = context->spec;
    if (kind == STEP_SEND) {
        const struct reply_rules *rules =
            is_carriers(spec, message, bytes) ? &spec->carrier : &spec->main;
        if (rules == &spec->main || connection == spec->layer.connection)
            notify(context, &rules->sent, value_bytes(bytes));
    } else if (kind == STEP_OPEN || kind == STEP_ACCEPT) {
        notify(context, &spec->main.opened, value_int(connection));
        if (connection == spec->layer.connection) {
            notify(context, &spec->carrier.opened, value_int(connection));
            context->undecoded.len = 0;
        }
    }
}

void context_sent_step(struct context *context, const struct step *step) {
    const struct message *message = spec_find_message(context->spec, step->name);
    struct instance *instance = &context->spec->scratch->context_message;
    if (message && message->form->taps && instance_from_step(instance, context->spec, step))
        context_sent_fields(context, instance);
    note_action(context, message, step->kind, step->connection, buf_view(&step->data));
}

static void note_reply(struct context *context, const struct reply_rules *rules,
                       struct view reply) {
    const struct spec *spec = context->spec;
    bool of_carrier = rules == &spec->carrier;
    for (size_t i = 0; i < spec->slots.len; i++) {
        struct view found;
        if (spec->slots.items[i].of_carrier == of_carrier &&
            reading_find(&spec->slots.items[i].reading, reply, &found))
            fill_slot(&context->slots[i], NULL, found);
    }
    struct instance *instance = &spec->scratch->context_message;
    VEC_EACH (described, &spec->replies) {
        const struct form *form = (*described)->form;
        if (form->taps && form->of_carrier == of_carrier && dissect_as(instance, *described, reply))
            context_sent_fields(context, instance);
    }
    notify(context, &rules->received, value_bytes(reply));
}

void context_reply(struct context *context, uint8_t connection, struct view data) {
    const struct spec *spec = context->spec;
    if (!spec->slots.len && !spec->main.received.function.kind && !spec->has_carrier)
        return;
    if (spec->secondary >> connection & 1)
        return;
    struct view reply;
    for (const struct reply_rules *rules; (rules = reply_take(spec, &data, &reply));)
        if (rules == &spec->main || connection == spec->layer.connection)
            note_reply(context, rules, reply);
}

void context_observe(struct context *context, const struct step *step) {
    context_sent_step(context, step);
    VEC_EACH (reply, &step->replies)
        if (reply->kind != REPLY_CLOSED)
            context_reply(context, reply->connection, buf_view(&reply->data));
}

bool context_knows(const struct context *context, const struct message *message) {
    const struct form *form = message->form;
    for (size_t i = 0; message->reads_replies && i < form->count; i++) {
        const struct rule *rule = form->nodes[i].rule;
        if (rule && rule->origin == FROM_REPLY && !context->slots[rule->slot].known)
            return false;
    }
    return true;
}

/* If so, the scratch instance holds the step as it should be. */
bool context_finds_stale(const struct context *context, const struct step *step) {
    const struct message *message = spec_find_message(context->spec, step->name);
    struct instance *instance = &context->spec->scratch->context_message;
    if (!message || !(message->reads_sent || message->reads_replies) ||
        !instance_from_step(instance, context->spec, step))
        return false;
    instance_render(instance, context);
    return step->kind == STEP_OPEN
               ? instance_number(instance, 1) != (step->to ? step->to->port : 0)
               : !view_equals(buf_view(&instance->bytes), buf_view(&step->data));
}

bool context_refresh(const struct context *context, struct step *step) {
    if (!context_finds_stale(context, step))
        return false;
    instance_to_step(&context->spec->scratch->context_message, step);
    return true;
}

static bool goes_through_layer(const struct spec *spec, uint8_t connection,
                               const struct hook *hook) {
    return hook->function.kind && connection == spec->layer.connection;
}

void context_encode(struct context *context, const struct step *step, struct buf *wire) {
    const struct spec *spec = context->spec;
    struct view plain = buf_view(&step->data);
    bool carried = spec->carrying && !is_carriers(spec, spec_find_message(spec, step->name), plain);
    struct value args[] = {value_bytes(plain), value_bool(carried)}, result;
    bool encoded = step->kind == STEP_SEND &&
                   goes_through_layer(spec, step->connection, &spec->layer.encode) &&
                   hook_call(spec, &spec->layer.encode, context->cells, args, 1 + spec->has_carrier,
                             &result) &&
                   result.kind == VALUE_BYTES;
    buf_set(wire, encoded ? view_slice(result.bytes, 0, TALK_MAX_MESSAGE) : plain);
    context_sent_step(context, step);
}

/* Returns how many bytes the layer took, 0 if it waits for more. What it cannot make sense of is
 * passed on as it is. */
static size_t decode_one(struct context *context, struct view wire, struct buf *plain) {
    const struct spec *spec = context->spec;
    struct value args[] = {value_bytes(wire), value_bool(spec->carrying)}, result;
    bool ok =
        hook_call(spec, &spec->layer.decode, context->cells, args, 1 + spec->has_carrier, &result);
    if (ok && result.kind == VALUE_NONE && wire.len < TALK_MAX_MESSAGE)
        return 0;
    const struct value *pair =
        ok && result.kind == VALUE_LIST && result.list->len == 2 ? result.list->items : NULL;
    if (pair && pair[0].kind == VALUE_BYTES && value_is_int(pair[1]) && pair[1].number > 0 &&
        pair[1].number <= (integer)wire.len) {
        buf_add(plain, pair[0].bytes);
        return (size_t)pair[1].number;
    }
    buf_add(plain, ok && result.kind == VALUE_BYTES ? result.bytes : wire);
    return wire.len;
}

void context_decode(struct context *context, uint8_t connection, struct view wire,
                    struct buf *plain) {
    if (!goes_through_layer(context->spec, connection, &context->spec->layer.decode)) {
        buf_add(plain, wire);
        context_reply(context, connection, wire);
        return;
    }
    struct buf *undecoded = &context->undecoded;
    buf_add(undecoded, wire);
    size_t done = 0, taken = 1, most = plain->len + 4 * (size_t)TALK_MAX_MESSAGE;
    for (; taken && done < undecoded->len && plain->len < most; done += taken) {
        size_t start = plain->len;
        taken = decode_one(context, view_slice(buf_view(undecoded), done, SIZE_MAX), plain);
        context_reply(context, connection, view_slice(buf_view(plain), start, SIZE_MAX));
    }
    buf_splice(undecoded, 0, plain->len < most ? done : undecoded->len, 0);
}
