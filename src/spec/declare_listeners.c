/* Reads the descriptions of further listeners, and moves them out of the first one's way. See
 * spec/listeners.h. */
#include "spec/builder.h"

#include <stdio.h>

/* One further listener, and how much the builder held before its files were read. */
struct listener_draft {
    struct spec_builder *builder;
    size_t number;
    const struct endpoint *port;
    size_t file; /* its first */
    char prefix[16];
    size_t messages, edges, dependencies, variables;
};

static const char *prefixed(const struct listener_draft *listener, const char *name) {
    char *joined = xprintf("%s%s", listener->prefix, name);
    struct view kept = script_keep(listener->builder->script, view_of_text(joined));
    free(joined);
    return (const char *)kept.data;
}

static void rename_one(const struct listener_draft *listener, struct declared_name *name) {
    if (name->text && strcmp(name->text, "*") != 0)
        name->text = prefixed(listener, name->text);
}

static void rename_all(const struct listener_draft *listener, struct names *names) {
    struct declared_name *items =
        SCRIPT_NEW_PASSING(listener->builder->script, struct declared_name, names->len);
    for (size_t i = 0; i < names->len; i++) {
        items[i] = names->items[i];
        rename_one(listener, &items[i]);
    }
    names->items = items;
}

static void rename_references(const struct listener_draft *listener) {
    struct spec_builder *builder = listener->builder;
    for (size_t i = listener->edges; i < builder->edges.len; i++) {
        rename_one(listener, &builder->edges.items[i].from);
        rename_one(listener, &builder->edges.items[i].to);
    }
    for (size_t i = listener->dependencies; i < builder->dependencies.len; i++) {
        rename_all(listener, &builder->dependencies.items[i].messages);
        rename_all(listener, &builder->dependencies.items[i].from_messages);
    }
    struct spec *spec = builder->spec;
    for (size_t i = listener->variables; i < spec->variables.len; i++)
        spec->variables.items[i].name = prefixed(listener, spec->variables.items[i].name);
}

/* A port that is left out, or is only "tcp" or "udp", means the description's own listener. */
static void redirect(const struct listener_draft *listener, struct message_draft *open) {
    struct endpoint *to = &open->form.to;
    if (to->port || transport_has_path(to->transport))
        return;
    to->transport = to->transport ?: listener->port->transport;
    to->port = listener->port->port;
    open->opens_main_listener = false;
    message_set_port(listener->builder->script, open);
}

static void move_message(const struct listener_draft *listener, size_t index) {
    struct spec_builder *builder = listener->builder;
    struct message_draft *draft = builder->messages.items[index];
    struct source_location place = draft->root.node.place;
    const char *name = prefixed(listener, draft->message.name);
    if (draft->message.connection > LISTENERS_CONNECTIONS)
        script_fail(builder->script, place,
                    "a further listener's description has only %d connections; name this one first",
                    LISTENERS_CONNECTIONS);
    else if (strlen(name) > SPEC_MAX_NAME ||
             !map_add(&builder->by_name, view_hash(view_of_text(name), 0), (uint32_t)index))
        script_fail(builder->script, place, "the name '%s' is too long or taken", name);
    else
        draft->message.connection += listeners_shift(listener->number);
    if (!draft->is_reply) /* whose name is its class */
        draft->message.name = name;
    draft->secures = 0;
    draft->upgrades = false;
    if (draft->message.kind == STEP_OPEN)
        redirect(listener, draft);
}

/* What would be sent first comes after the opening. */
static void add_opening(const struct listener_draft *listener) {
    struct spec_builder *builder = listener->builder;
    size_t end = builder->messages.len;
    bool taken = builder_find(builder, prefixed(listener, "OPEN"));
    struct declared_name name = {prefixed(listener, taken ? "OPEN_LISTENER" : "OPEN"),
                                 builder->messages.items[listener->messages]->root.node.place};
    builder->file = listener->file;
    struct message_draft *open = builder_add_message(builder, name);
    open->message.kind = STEP_OPEN;
    open->message.connection = (uint8_t)(listeners_shift(listener->number) + 1);
    open->message.weight = 0.1;
    open->has_expect = true;
    redirect(listener, open);
    builder->spec->listener_openings[listener->number - 1] = &open->message;

    struct map entered = {0};
    bool has_root = false;
    for (size_t i = listener->edges; i < builder->edges.len; i++) {
        struct declared_edge *edge = &builder->edges.items[i];
        has_root |= !edge->from.text;
        edge->from = edge->from.text ? edge->from : name;
        map_add(&entered, view_hash(view_of_text(edge->to.text), 0), 0);
    }
    for (size_t i = listener->messages; i < end; i++) {
        const struct message_draft *draft = builder->messages.items[i];
        const char *own = draft->message.name;
        if (draft->is_reply || (has_root && map_find(&entered, view_hash(view_of_text(own), 0))))
            continue;
        VEC_PUSH(&builder->edges, {name, {own, name.place}});
        has_root = true;
    }
    VEC_PUSH(&builder->edges, {{0}, name});
    map_free(&entered);
}

/* All settings, and after them those with the listener's prefix, which therefore win. */
static struct strings own_settings(const struct listener_draft *listener) {
    struct strings settings = {0};
    strings_add_all(&settings, listener->builder->settings);
    VEC_EACH (setting, listener->builder->settings)
        if (view_starts_with(view_of_text(*setting), view_of_text(listener->prefix)))
            strings_add(&settings, *setting + strlen(listener->prefix));
    return settings;
}

/* What only the first listener can have, such as rules for logins, is put back afterwards. */
static void read_files(const struct listener_draft *listener) {
    struct spec_builder *builder = listener->builder;
    struct spec *spec = builder->spec;
    const struct spec before = *spec;
    const struct strings *all_settings = builder->settings;
    struct strings settings = own_settings(listener);
    struct map names = builder->by_name;
    size_t requirements = builder->requirements.len, headings = builder->headings.len;
    builder->settings = &settings;
    builder->by_name = (struct map){0};
    spec->secondary = 0;

    for (builder->file = 0; builder->file < builder->file_count; builder->file++)
        if (builder->files[builder->file].listener == listener->number)
            builder_load(builder, &builder->sources[builder->file]);

    spec->secondary = before.secondary | spec->secondary << listeners_shift(listener->number);
    spec->about = before.about;
    spec->greeting = before.greeting;
    builder->requirements.len = requirements;
    builder->headings.len = headings;
    map_free(&builder->by_name);
    builder->by_name = names;
    builder->settings = all_settings;
    strings_free(&settings);
}

static void declare_listener(struct spec_builder *builder, size_t number) {
    const struct endpoint *port = &builder->spec->listeners[number - 1];
    struct listener_draft listener = {builder,
                                      number,
                                      port,
                                      .messages = builder->messages.len,
                                      .edges = builder->edges.len,
                                      .dependencies = builder->dependencies.len,
                                      .variables = builder->spec->variables.len};
    while (builder->files[listener.file].listener != number)
        listener.file++;
    snprintf(listener.prefix, sizeof listener.prefix, "%s%u.",
             port->transport ? transport_name(port->transport) : "port", port->port);
    read_files(&listener);
    if (script_failed(builder->script) || builder->messages.len == listener.messages)
        return;
    for (size_t i = listener.messages; i < builder->messages.len; i++)
        move_message(&listener, i);
    rename_references(&listener);
    add_opening(&listener);
}

static bool is_same_port(const struct endpoint *a, const struct endpoint *b) {
    return a->port == b->port && a->transport == b->transport;
}

bool listeners_assign(struct spec_builder *builder, struct error *err) {
    struct spec *spec = builder->spec;
    for (size_t i = 1; i < builder->file_count; i++) {
        const struct endpoint *port = builder->sources[i].listener;
        const struct endpoint *first = builder->sources[0].listener;
        if (!port || !port->port || (first && is_same_port(port, first)))
            continue;
        size_t at = 0;
        while (at < spec->listener_count && !is_same_port(port, &spec->listeners[at]))
            at++;
        if (at == LISTENERS_MAX_FURTHER)
            return error_set(err, ERROR_INPUT,
                             "a run takes at most %d listeners; give the others a run of their own",
                             1 + LISTENERS_MAX_FURTHER);
        spec->listeners[at] = *port;
        spec->listener_count = MAX(spec->listener_count, at + 1);
        builder->files[i].listener = at + 1;
    }
    return true;
}

bool listeners_declare(struct spec_builder *builder, struct error *err) {
    struct spec *spec = builder->spec;
    VEC_EACH (draft, &builder->messages)
        if (spec->listener_count && (*draft)->message.connection > LISTENERS_FIRST_CONNECTIONS)
            script_fail(builder->script, (*draft)->root.node.place,
                        "beside further listeners, a description has only %d connections",
                        LISTENERS_FIRST_CONNECTIONS);
    for (size_t number = 1; number <= spec->listener_count && !script_failed(builder->script);
         number++) {
        declare_listener(builder, number);
        if (!spec->listener_openings[number - 1] && !script_failed(builder->script))
            return error_set(err, ERROR_INPUT, "the description for port %u has no message",
                             spec->listeners[number - 1].port);
    }
    return true;
}
