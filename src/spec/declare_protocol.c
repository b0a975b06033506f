/* The calls that declare messages, the graph, dependencies, replies and variables. */
#include "base/suggest.h"
#include "spec/builder.h"
#include "spec/bundled.h"

enum { DESCRIBED_REPLY = STEP_FAULT + 1 };

struct message_draft *builder_find(const struct spec_builder *builder, const char *name) {
    const uint32_t *index = map_find(&builder->by_name, view_hash(view_of_text(name), 0));
    return index ? builder->messages.items[*index] : NULL;
}

struct message_draft *builder_need(const struct spec_builder *builder, struct declared_name name,
                                   bool reply) {
    struct message_draft *found = builder_find(builder, name.text);
    if (found && found->is_reply == reply)
        return found;
    if (!script_spend(builder->script, name.place, 16 * builder->messages.len))
        return NULL;
    struct suggestion suggestion = {.typed = view_of_text(name.text)};
    VEC_EACH (draft, &builder->messages)
        if ((*draft)->is_reply == reply)
            suggest_offer(&suggestion, (*draft)->message.name);
    script_fail_unknown(builder->script, name.place, reply ? "reply" : "message", name.text,
                        suggestion.best);
    return NULL;
}

struct message_draft *builder_add_message(struct spec_builder *builder, struct declared_name name) {
    struct message_draft *draft = SCRIPT_NEW(builder->script, struct message_draft, 1);
    draft->message = (struct message){name.text ? name.text : "", .weight = 1, .kind = STEP_SEND,
                                      .connection = 1, .form = &draft->form};
    draft->root.node = (struct node){.name = draft->message.name, .place = name.place};
    draft->root.message = draft;
    draft->file = builder->file;
    if (!*draft->message.name)
        script_fail(builder->script, name.place, "a message needs a name");
    else if (builder->messages.len == SPEC_MAX_MESSAGES)
        script_fail(builder->script, name.place, "more than the limit of %d messages",
                    SPEC_MAX_MESSAGES);
    else if (!map_add(&builder->by_name, view_hash(view_of_text(name.text), 0),
                      (uint32_t)builder->messages.len))
        script_fail(builder->script, name.place, "there is a message '%s' already", name.text);
    else
        VEC_PUSH(&builder->messages, draft);
    return draft;
}

static const struct pattern *argument_pattern(struct call *call, const char *name,
                                              enum anchoring anchoring) {
    if (!value_is_given(argument(call, name)))
        return NULL;
    return pattern_from_argument(&builder_of(call)->spec->patterns, call, call_index(call, name),
                                 anchoring);
}

/* A number that may have a fraction. */
static double argument_real(struct call *call, const char *name, double max, double fallback) {
    struct value value = argument(call, name);
    if (value.kind == VALUE_FLOAT && value.real >= 0 && value.real <= max)
        return value.real;
    return value_is_given(value) ? (double)argument_int(call, name, 0, (integer)max, 0) : fallback;
}

static void read_endpoint(struct script *script, struct source_location place, struct value value,
                          struct endpoint *endpoint) {
    struct error err = {0};
    if (value_is_int(value) && value.number >= 0 && value.number <= UINT16_MAX)
        endpoint->port = (uint16_t)value.number;
    else if (value.kind != VALUE_BYTES)
        script_fail_value(script, place, value, "a port such as 21 or \"udp:53\"");
    else if (!endpoint_parse(view_slice(value.bytes, 0, 200), endpoint, &err))
        script_fail(script, place, "%.200s", err.text);
}

void message_set_port(struct script *script, struct message_draft *open) {
    struct source_location place = open->root.node.place;
    struct draft *port = SCRIPT_NEW_PASSING(script, struct draft, 1);
    port->node = (struct node){"port", NODE_INTEGER, .place = place, .bits = 16};
    port->node.initial = literal_of(script, place, &port->node, value_int(open->form.to.port));
    open->root.first = open->root.last = NULL;
    draft_adopt(script, &open->root, port);
}

static void add_port(struct call *call, struct message_draft *draft) {
    if (value_is_given(argument(call, "port")))
        read_endpoint(call->script, argument_place(call, "port"), argument(call, "port"),
                      &draft->form.to);
    message_set_port(call->script, draft);
}

static bool declare_message(struct call *call) {
    struct spec_builder *builder = builder_of(call);
    int variant = call->builtin->variant & STYLE_MASK;
    bool object = call->builtin->variant & STYLE_OBJECT;
    if (!object)
        builder_end_message(builder);
    struct message_draft *draft = builder_add_message(builder, argument_name(call, "name"));
    struct message *message = &draft->message;
    draft->is_reply = variant == DESCRIBED_REPLY;
    message->kind = draft->is_reply ? STEP_SEND : (enum step_kind)variant;
    message->weight = argument_real(call, "weight", 1e6, 1);
    message->connection = (uint8_t)argument_int(call, "connection", 1, TALK_MAX_CONNECTIONS, 1);
    draft->form.expect = argument_pattern(call, "expect", MATCH_WHOLE);
    draft->form.declines = argument_pattern(call, "declines", MATCH_WHOLE);
    draft->has_expect = argument(call, "expect").kind || message->kind != STEP_SEND;
    draft->upgrades = argument_flag(call, "upgrades", false);
    draft->secures = (uint8_t)argument_int(call, "secures", 2, TALK_MAX_CONNECTIONS, 0);
    draft->opens_main_listener =
        message->kind == STEP_OPEN && !value_is_given(argument(call, "port"));
    draft->form.wait_ms = (uint32_t)(argument_real(call, "seconds", 4e6, 0) * 1000);
    if (message->kind == STEP_OPEN)
        add_port(call, draft);
    if ((message->kind == STEP_OPEN || message->kind == STEP_ACCEPT) &&
        !argument_flag(call, "replies", message->connection == 1))
        builder->spec->secondary |= 1u << message->connection;
    draft_adopt_children(call, &draft->root);
    if (!object && message->kind == STEP_SEND)
        builder->open = &draft->root;
    call->result = (struct value){.kind = VALUE_OBJECT, .object = &draft->root};
    return true;
}

/* In boofuzz, s_get() is also a switch. Our own descriptions may use it amid a message. */
static void switch_as_boofuzz(struct spec_builder *builder, struct declared_name name) {
    struct message_draft *found = builder_find(builder, name.text);
    if (found && found->message.kind == STEP_SEND && boofuzz_wrote(builder, name.place) &&
        !(builder->open && builder->open->outer))
        builder->open = &found->root;
}

static bool get_message(struct call *call) {
    struct draft *draft = builder_of(call)->open;
    struct declared_name name = argument_name(call, "name");
    if (name.text) {
        draft = SCRIPT_NEW_PASSING(call->script, struct draft, 1);
        draft->reference = name;
        switch_as_boofuzz(builder_of(call), name);
    }
    while (draft && draft->outer)
        draft = draft->outer;
    call->result = (struct value){.kind = VALUE_OBJECT, .object = draft};
    return draft || call_expects(call, 0, "the name of a message");
}

static bool switch_message(struct call *call) {
    struct spec_builder *builder = builder_of(call);
    struct declared_name name = argument_name(call, "name");
    struct message_draft *draft = name.text ? builder_need(builder, name, false) : NULL;
    builder_end_message(builder);
    if (draft && draft->message.kind == STEP_SEND)
        builder->open = &draft->root;
    return draft != NULL;
}

static bool connect_messages(struct call *call) {
    struct spec_builder *builder = builder_of(call);
    enum value_kind kind = call->args[0].kind;
    bool ours =
        strcmp(call->self.origin, "session") == 0 || strcmp(call->self.origin, "Session") == 0;
    if (kind != VALUE_OBJECT && !ours &&
        !(kind == VALUE_LIST && call->args[0].list->len &&
          call->args[0].list->items[0].kind == VALUE_OBJECT))
        return true; /* some socket's connect() */
    if (value_is_given(argument(call, "callback")))
        return script_fail(
            call->script, argument_place(call, "callback"),
            "callback= needs real Python; say what it does with resDep() or outDep()");
    bool from_root = !value_is_given(argument(call, "dst"));
    struct names from = {&(struct declared_name){0}, 1};
    if (!from_root && kind != VALUE_FOREIGN) /* session.root */
        from = argument_names(call, "src");
    struct names to = argument_names(call, from_root ? "src" : "dst");
    if (!script_spend(call->script, call->place, 64 * from.len * to.len))
        return false;
    for (size_t i = 0; i < from.len; i++)
        for (size_t k = 0; k < to.len; k++)
            VEC_PUSH(&builder->edges, {from.items[i], to.items[k]});
    return true;
}

/* A pattern, (OFFSET, LENGTH) or, where it makes sense, a function. */
static struct reply_extractor argument_reading(struct call *call, const char *name,
                                               enum anchoring anchoring) {
    struct value value = argument(call, name);
    if (value.kind == VALUE_BYTES)
        return (struct reply_extractor){.pattern = argument_pattern(call, name, anchoring)};
    if (value.kind != VALUE_LIST)
        return (struct reply_extractor){.hook = argument_hook(call, name, 1)};
    const struct value *pair = value.list->items;
    if (value.list->len == 2 && value_is_int(pair[0]) && value_is_int(pair[1]) &&
        !(pair[0].number >> 24) && !(pair[1].number >> 24) && pair[1].number)
        return (struct reply_extractor){.offset = (size_t)pair[0].number,
                                        .len = (size_t)pair[1].number};
    call_expects(call, call_index(call, name), "(OFFSET, LENGTH)");
    return (struct reply_extractor){0};
}

static void read_reply_source(struct call *call, struct dependency *dependency) {
    enum { REGEX, BYTES, FIELD };
    size_t type = argument_word(call, "res_type", "regex bytes field", SIZE_MAX);
    if (type == SIZE_MAX)
        return;
    if (argument(call, "res").kind != (type == BYTES ? VALUE_LIST : VALUE_BYTES))
        call_expects(call, call_index(call, "res"),
                     type == BYTES ? "(OFFSET, LENGTH)" : "a string");
    else if (type == FIELD)
        dependency->from_field = argument_name(call, "res");
    else
        dependency->reading = argument_reading(call, "res", MATCH_ANYWHERE);
}

static bool declare_dependency(struct call *call) {
    struct spec_builder *builder = builder_of(call);
    enum rule_origin origin = (enum rule_origin)call->builtin->variant;
    for (size_t i = 0; i < call->builtin->required; i++)
        if (!value_is_given(call->args[i]))
            return call_expects(call, i, "other than None");
    struct dependency dependency = {.rule.rule.origin = origin, .file = builder->file};
    dependency.messages = argument_names(call, origin == FROM_SENT ? "msg2" : "msg");
    dependency.field = argument_name(call, origin == FROM_SENT    ? "field2"
                                           : origin == FROM_REPLY ? "field"
                                                                  : "field1");
    if (origin == FROM_FIELDS) {
        dependency.rule.sources = argument_names(call, "field2");
    } else if (origin == FROM_SENT) {
        dependency.from_messages = argument_names(call, "msg1");
        dependency.from_field = argument_name(call, "field1");
    } else {
        read_reply_source(call, &dependency);
    }
    argument_stages(call, "type", origin == FROM_FIELDS ? dependency.rule.sources.len : 1,
                    &dependency.rule.rule);
    if (dependency.field.text && (origin != FROM_SENT || dependency.from_field.text))
        VEC_PUSH(&builder->dependencies, dependency);
    return script_spend(call->script, call->place, 256);
}

static bool declare_replies(struct call *call) {
    struct spec_builder *builder = builder_of(call);
    struct file_draft *file = &builder->files[builder->file];
    file->has_replies = true;
    file->rules.frame = argument_reading(call, "frame", MATCH_START);
    file->rules.code = argument_reading(call, "code", MATCH_ANYWHERE);
    file->rules.errors = argument_pattern(call, "errors", MATCH_WHOLE);
    file->rules.expect = argument_pattern(call, "expect", MATCH_WHOLE);
    file->rules.queued = argument_flag(call, "queued", false);
    return !file->rules.frame.len || call_expects(call, 0, "a regular expression or a function");
}

static bool declare_hooks(struct call *call) {
    struct spec_builder *builder = builder_of(call);
    struct reply_rules *rules = &builder->files[builder->file].rules;
    rules->opened = argument_hook(call, "opened", 1);
    rules->sent = argument_hook(call, "sent", 1);
    rules->received = argument_hook(call, "received", 1);
    return true;
}

static const char *argument_text(struct call *call, const char *name) {
    return (const char *)script_keep(call->script,
                                     view_slice(argument_bytes(call, name, ""), 0, 200))
        .data;
}

static bool declare_protocol(struct call *call) {
    struct spec *spec = builder_of(call)->spec;
    const struct list *ports = &(struct list){0};
    if (value_is_given(argument(call, "ports")) && (argument(call, "ports").kind != VALUE_LIST ||
                                                    !call_list(call, 1, &ports) || ports->len > 64))
        return call_expects(call, 1, "a short list such as [\"tcp:21\"]");
    struct endpoint *endpoints = SCRIPT_NEW(call->script, struct endpoint, ports->len);
    for (size_t i = 0; i < ports->len; i++)
        read_endpoint(call->script, call->places[1], ports->items[i], &endpoints[i]);
    spec->about.summary = argument_text(call, "summary");
    spec->about.ports = endpoints;
    spec->about.port_count = ports->len;
    spec->greeting = argument_pattern(call, "greeting", MATCH_START);
    return true;
}

static bool declare_variable(struct call *call) {
    struct spec_builder *builder = builder_of(call);
    struct declared_name name = argument_name(call, "name");
    struct value fallback = call->result = call->args[1];
    if (!name.text || !*name.text || strchr(name.text, '='))
        return call_expects(call, 0, "a name without =");
    if (fallback.kind != VALUE_BYTES && fallback.kind != VALUE_INT)
        return call_expects(call, 1, "a string or a number");
    if (builder->spec->variables.len == 256)
        return script_fail(call->script, call->place, "more than the limit of 256 variables");

    struct buf text = {0};
    if (fallback.kind == VALUE_INT)
        integer_format(&text, fallback.number, 10);
    struct view value = fallback.kind == VALUE_INT ? buf_view(&text) : fallback.bytes;
    size_t len = strlen(name.text);
    VEC_EACH (setting, builder->settings)
        if (strncmp(*setting, name.text, len) == 0 && (*setting)[len] == '=')
            value = view_of_text(*setting + len + 1);
    value = script_keep(call->script, value);
    buf_free(&text);
    VEC_PUSH(&builder->spec->variables, {name.text, argument_text(call, "help"), value});

    bool hex = view_starts_with(value, view_of_text("0x"));
    if (fallback.kind == VALUE_BYTES)
        call->result.bytes = value;
    else if (!integer_parse(view_slice(value, hex ? 2 : 0, SIZE_MAX), hex ? 16 : 10,
                            &call->result.number))
        return script_fail(call->script, call->place, "--set %s takes a number", name.text);
    return true;
}

static bool declare_hint(struct call *call) {
    struct hint hint = {argument_pattern(call, "reply", MATCH_WHOLE), argument_text(call, "text")};
    VEC_PUSH(&builder_of(call)->spec->hints, hint);
    return script_spend(call->script, call->place, 4096);
}

/* The names of the files before this one, and of those after it, without their folders. */
static bool list_descriptions(struct call *call) {
    const struct spec_builder *builder = builder_of(call);
    struct value sides[] = {list_new(call->script, 0), list_new(call->script, 0)};
    bool ok = true;
    for (size_t i = 0; ok && i < builder->file_count; i++) {
        const char *path = builder->sources[i].name, *slash = strrchr(path, '/');
        struct view name = script_keep(call->script, view_of_text(slash ? slash + 1 : path));
        ok = i == builder->file ||
             list_add(call->script, call->place, sides[i > builder->file].list, value_text(name));
    }
    call->result = list_new(call->script, COUNT_OF(sides));
    for (size_t i = 0; ok && i < COUNT_OF(sides); i++)
        ok = list_add(call->script, call->place, call->result.list, sides[i]);
    return ok;
}

static bool include_bundled(struct call *call) {
    struct spec_builder *builder = builder_of(call);
    struct declared_name name = argument_name(call, "name");
    const struct spec_source *source = name.text ? bundled_find_part(name.text) : NULL;
    if (!source)
        return call_expects(call, 0, "the name of a bundled description; give other files with -p");
    struct file_draft *file = &builder->files[builder->file];
    VEC_EACH (included, &file->included)
        if (*included == source)
            return true;
    VEC_PUSH(&file->included, source);
    if (!script_spend(call->script, call->place, source->text.len))
        return false;
    builder_load(builder, source);
    return true;
}

/* boofuzz's own command line calls the function with a context, whose session it fills. */
static bool run_click_command(struct call *call) {
    struct value context = {.kind = VALUE_FOREIGN, .origin = "session"}, result;
    return !value_is_given(call->args[0]) ||
           script_call(call->script, call->place, call->args[0], &context, 1, &result);
}

#define STEP "name connection weight expect declines"
#define ROW(name, parameters, required, function, variant)                                         \
    { name, parameters, required, function, true, variant }

const struct builtin protocol_builtins[] = {
    ROW("s_initialize", "name weight connection expect declines upgrades secures", 1,
        declare_message, STEP_SEND),
    ROW("Request", "name children weight connection expect declines upgrades secures", 1,
        declare_message, STEP_SEND | STYLE_OBJECT),
    ROW("s_reply", "name", 1, declare_message, DESCRIBED_REPLY),
    ROW("s_open", STEP " port replies secures", 1, declare_message, STEP_OPEN),
    ROW("s_accept", STEP " replies secures", 1, declare_message, STEP_ACCEPT),
    ROW("s_close", STEP, 1, declare_message, STEP_CLOSE),
    ROW("s_shutdown", STEP, 1, declare_message, STEP_SHUTDOWN),
    ROW("s_reset", STEP, 1, declare_message, STEP_RESET),
    ROW("s_wait", "name seconds weight expect declines", 2, declare_message, STEP_WAIT),
    ROW("s_get", "name", 0, get_message, 0),
    ROW("s_switch", "name", 1, switch_message, 0),
    ROW("inDep", "type msg field1 field2", 4, declare_dependency, FROM_FIELDS),
    ROW("outDep", "type msg1 field1 msg2 field2", 5, declare_dependency, FROM_SENT),
    ROW("resDep", "type msg field res_type res", 5, declare_dependency, FROM_REPLY),
    ROW("s_replies", "frame code errors expect queued", 0, declare_replies, 0),
    ROW("s_require", "messages after refusal secret grants_shell", 2, declare_requirement, 0),
    ROW("s_hooks", "opened sent received", 0, declare_hooks, 0),
    ROW("s_layer", "encode decode connection carries_after further", 0, declare_layer, 0),
    ROW("s_protocol", "summary ports greeting", 0, declare_protocol, 0),
    ROW("s_variable", "name default help", 2, declare_variable, 0),
    ROW("s_hint", "reply text", 2, declare_hint, 0),
    ROW("s_descriptions", "", 0, list_descriptions, 0),
    ROW("s_include", "name", 1, include_bundled, 0),
    ROW("main_helper", "click_command", 0, run_click_command, 0),
    {0},
};

const struct builtin session_methods[] = {
    ROW("connect", "src dst callback", 0, connect_messages, 0),
    {0},
};
