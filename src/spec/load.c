/* Runs the files of a description, and links what they declare. */
#include "base/file.h"
#include "base/folder.h"
#include "base/suggest.h"
#include "base/text.h"
#include "spec/builder.h"
#include "spec/bundled.h"

#include <ctype.h>

enum { SPEC_VERSION = 1, MAX_WORD = 64, MAX_WORDS = 4096 };

static bool is_listed(const char *name, const char *const *list) {
    while (*list && strcmp(*list, name) != 0)
        list++;
    return *list != NULL;
}

/* The names that `from boofuzz import *` and Python bring, beside our builtins. */
static struct value find_constant(const char *name) {
    static const char *const modules[] = {"boofuzz", "struct", NULL};
    static const char *const foreign[] = {"session",
                                          "Session",
                                          "Target",
                                          "SocketConnection",
                                          "TCPSocketConnection",
                                          "UDPSocketConnection",
                                          "SSLSocketConnection",
                                          "UnixSocketConnection",
                                          "RawL2SocketConnection",
                                          "RawL3SocketConnection",
                                          "SerialConnection",
                                          "FileConnection",
                                          "NETCONFConnection",
                                          "WebsocketConnection",
                                          "ProcessMonitor",
                                          "NetworkMonitor",
                                          "CallbackMonitor",
                                          "BaseMonitor",
                                          "FuzzLogger",
                                          "FuzzLoggerText",
                                          "FuzzLoggerCsv",
                                          "FuzzLoggerCurses",
                                          "FuzzLoggerDb",
                                          "CountRepeater",
                                          "TimeRepeater",
                                          "Fuzzable",
                                          "FuzzableBlock",
                                          "BasePrimitive",
                                          "ProtocolSessionReference",
                                          "pedrpc",
                                          "helpers",
                                          "sessions",
                                          "s_num_mutations",
                                          "s_hex_dump",
                                          "print",
                                          "input",
                                          "open",
                                          "exit",
                                          "quit",
                                          "eval",
                                          "exec",
                                          "getattr",
                                          "setattr",
                                          "isinstance",
                                          "repr",
                                          "object",
                                          "__file__",
                                          "__import__",
                                          NULL};
    if (strcmp(name, "BIG_ENDIAN") == 0 || strcmp(name, "LITTLE_ENDIAN") == 0)
        return value_text(view_of_text(*name == 'B' ? ">" : "<"));
    if (is_listed(name, modules))
        return (struct value){.kind = VALUE_MODULE};
    return (struct value){.kind = is_listed(name, foreign) ? VALUE_FOREIGN : VALUE_UNSET,
                          .origin = name};
}

static void take_bare_name(void *data, const char *name, struct source_location place) {
    struct spec_builder *builder = data;
    if (strcmp(name, "end") == 0)
        builder_end_message(builder);
    else if (script_spend(builder->script, place, 64))
        VEC_PUSH(&builder->headings, {name, place});
}

void builder_run(struct spec_builder *builder, const struct spec_source *source) {
    VEC_PUSH(&builder->boofuzz.sources, boofuzz_could_run(source->text));
    script_load(builder->script, source->name, source->text);
}

void builder_load(struct spec_builder *builder, const struct spec_source *source) {
    builder_run(builder, source);
    builder_end_message(builder);
}

static bool check_source(const struct spec_source *source, struct error *err) {
    struct view header = view_of_text("# backtalk description "),
                text = text_skip_bom(source->text);
    size_t version = 0;
    for (size_t i = header.len; view_starts_with(text, header) &&
                                i < MIN(text.len, header.len + 9) && isdigit(text.data[i]);
         i++)
        version = version * 10 + (text.data[i] - '0');
    if (version > SPEC_VERSION)
        return error_set(err, ERROR_INPUT,
                         "%s:1:%zu: this is version %zu of the language, and this "
                         "Backtalk reads up to version %d; use a newer Backtalk",
                         source->name, header.len + 1, version, SPEC_VERSION);
    return source->text.len <= SPEC_MAX_BYTES ||
           error_set(err, ERROR_INPUT, "%s is larger than the limit of 16 MB", source->name);
}

/* Of the files that are no carriers, the last to say something is heard. */
static void merge_reply_rules(struct spec_builder *builder) {
    for (size_t i = 0; i < builder->file_count; i++) {
        const struct reply_rules *from = &builder->files[i].rules;
        struct reply_rules *into = &builder->spec->rules[builder_level_of(builder, i)];
        struct reply_rules merged = builder->files[i].has_replies ? *from : *into;
        merged.opened = from->opened.function.kind ? from->opened : into->opened;
        merged.sent = from->sent.function.kind ? from->sent : into->sent;
        merged.received = from->received.function.kind ? from->received : into->received;
        *into = merged;
    }
}

static void list_messages(struct spec_builder *builder) {
    struct spec *spec = builder->spec;
    spec->messages.items =
        SCRIPT_NEW(builder->script, const struct message *, builder->messages.len);
    spec->replies.items =
        SCRIPT_NEW(builder->script, const struct message *, builder->messages.len);
    VEC_EACH (at, &builder->messages) {
        struct message_draft *draft = *at;
        struct message_list *list = draft->is_reply ? &spec->replies : &spec->messages;
        draft->message.index = list->len;
        list->items[list->len++] = &draft->message;
        draft->form.level = (uint8_t)builder_level_of(builder, draft->file);
        if (draft->is_reply)
            continue;
        if (!builder->files[draft->file].listener)
            spec->innermost = MAX(spec->innermost, (size_t)draft->form.level);
        if (!draft->has_expect && !(spec->secondary >> draft->message.connection & 1))
            draft->form.expect = spec->rules[draft->form.level].expect;
        map_add(&spec->by_name, view_hash(view_of_text(draft->message.name), 0),
                (uint32_t)draft->message.index);
    }
    VEC_EACH (draft, &builder->messages)
        (*draft)->form.of_carrier = (*draft)->form.level < spec->innermost;
}

/* Gives the command fields of one kind and level each other's values. */
static void share_commands(struct spec_builder *builder, enum node_kind kind, size_t level) {
    VEC(struct literal) commands = {0};
    VEC(struct node *) fields = {0};
    struct map seen = {0};
    VEC_EACH (at, &builder->messages) {
        for (struct node *node = (*at)->nodes; node < (*at)->nodes + (*at)->form.count; node++) {
            if (node->role != ROLE_COMMAND || node->kind != kind || (*at)->is_reply ||
                (*at)->form.level != level)
                continue;
            VEC_PUSH(&fields, node);
            if (map_add(&seen, view_hash(node->initial.bytes, 0), 0))
                VEC_PUSH(&commands, node->initial);
        }
    }
    struct literals kept =
        literals_keep(builder->script, (struct literals){commands.items, commands.len});
    VEC_EACH (field, &fields)
        (*field)->commands = kept;
    VEC_FREE(&commands);
    VEC_FREE(&fields);
    map_free(&seen);
}

static void collect_words(struct spec *spec) {
    struct map seen = {0};
    VEC_EACH (message, &spec->messages) {
        const struct form *form = (*message)->form;
        for (const struct node *node = form->nodes; node < form->nodes + form->count; node++) {
            for (size_t i = 0;
                 node->kind == NODE_STRING && i <= MIN(node->values.len, (size_t)MAX_WORDS) &&
                 spec->words.len < MAX_WORDS;
                 i++) {
                struct view word = i ? node->values.items[i - 1].bytes : node->initial.bytes;
                if (word.len > 1 && word.len <= MAX_WORD && !node->rule &&
                    map_add(&seen, view_hash(word, 0), 0))
                    VEC_PUSH(&spec->words, word);
            }
        }
    }
    map_free(&seen);
}

static void link_all(struct spec_builder *builder) {
    VEC_EACH (hook, &builder->hooks)
        script_inspect(builder->script, *hook);
    link_implied_messages(builder);
    merge_reply_rules(builder);
    list_messages(builder);
    VEC_EACH (draft, &builder->messages)
        link_nodes(builder, &(*draft)->root, &(*draft)->form, &(*draft)->nodes);
    link_dependencies(builder);
    link_requirements(builder);
    if (builder->spec->messages.len)
        link_graph(builder);
    VEC_EACH (draft, &builder->messages)
        link_finish(builder, &(*draft)->message, &(*draft)->form, (*draft)->nodes);
    if (script_failed(builder->script))
        return;
    link_indirect_replies(builder);
    for (size_t level = 0; level < COUNT_OF(builder->spec->rules); level++) {
        share_commands(builder, NODE_STRING, level);
        share_commands(builder, NODE_INTEGER, level);
    }
    collect_words(builder->spec);
}

static bool check_settings(const struct spec_builder *builder, struct error *err) {
    VEC_EACH (setting, builder->settings) {
        struct suggestion suggestion = {.typed = view_of(*setting, strcspn(*setting, "="))};
        bool known = false;
        VEC_EACH (variable, &builder->spec->variables) {
            const char *dot = builder->spec->listener_count ? strchr(variable->name, '.') : NULL;
            known |= view_equals(suggestion.typed, view_of_text(variable->name)) ||
                     (dot && view_equals(suggestion.typed, view_of_text(dot + 1)));
            suggest_offer(&suggestion, variable->name);
        }
        if (known)
            continue;
        error_set(err, ERROR_INPUT, "the description has no variable '%.*s'",
                  (int)suggestion.typed.len, *setting);
        if (suggestion.best)
            return error_add(err, "Did you mean %s?", suggestion.best);
        return error_add(err, "`backtalk check -p PROTOCOL` lists its variables.");
    }
    return true;
}

static bool build(struct spec_builder *builder, const struct spec_source *sources, size_t count,
                  struct error *err) {
    for (size_t i = 0; i < count; i++)
        if (!check_source(&sources[i], err))
            return false;
    if (!listeners_assign(builder, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        builder->file = i;
        if (!builder->files[i].listener)
            builder_load(builder, &sources[i]);
    }
    if (!script_failed(builder->script))
        declare_further_handshakes(builder);
    if (!listeners_declare(builder, err))
        return false;
    if (!script_failed(builder->script))
        link_all(builder);
    const char *errors = script_errors(builder->script);
    if (*errors)
        return error_set(err, ERROR_INPUT, "%.*s", (int)strlen(errors) - 1, errors);
    if (builder->spec->messages.len == 0 && count &&
        view_find(sources[0].text, view_of_text("s_get(")) != SIZE_MAX)
        return error_set(err, ERROR_INPUT,
                         "%s:1:1: this uses messages and defines none, and imports are not "
                         "followed; give the file that defines them with -p",
                         sources[0].name);
    if (builder->spec->messages.len == 0)
        return error_set(err, ERROR_INPUT,
                         "%s:1:1: the description has no message; start one with "
                         "s_initialize(\"NAME\")",
                         count ? sources[0].name : "");
    return check_settings(builder, err);
}

struct spec *spec_parse(const struct spec_source *sources, size_t count,
                        const struct strings *variables, struct error *err) {
    static const struct builtin *const tables[] = {field_builtins, block_builtins,
                                                   protocol_builtins, boofuzz_builtins, NULL};
    static const struct strings no_settings;
    struct spec *spec = NEW(struct spec);
    struct spec_builder builder = {.spec = spec,
                                   .settings = variables ? variables : &no_settings,
                                   .sources = sources,
                                   .file_count = count};
    builder.files = xcalloc(count + 1, sizeof *builder.files);
    builder.script = spec->script = script_new(&(struct script_host){
        &builder, tables, find_constant, session_methods, builder_leave_block, take_bare_name});
    spec->scratch = NEW(struct scratch);
    spec->about.summary = "";

    bool ok = build(&builder, sources, count, err);
    script_seal(spec->script);
    spec->about.variables = spec->variables.items;
    spec->about.variable_count = spec->variables.len;
    for (size_t i = 0; i < count; i++)
        VEC_FREE(&builder.files[i].included);
    free(builder.files);
    VEC_FREE(&builder.messages);
    VEC_FREE(&builder.dependencies);
    VEC_FREE(&builder.edges);
    VEC_FREE(&builder.requirements);
    VEC_FREE(&builder.hooks);
    VEC_FREE(&builder.headings);
    VEC_FREE(&builder.boofuzz.sources);
    VEC_FREE(&builder.boofuzz.legos);
    map_free(&builder.by_name);
    if (ok)
        return spec;
    spec_free(spec);
    return NULL;
}

static bool find_source(const char *protocol, struct spec_source *source, struct buf *text,
                        struct error *err) {
    const struct spec_source *bundled = bundled_find(protocol);
    if (bundled) {
        *source = *bundled;
        return true;
    }
    if (file_read(protocol, SPEC_MAX_BYTES, text, err)) {
        *source = (struct spec_source){protocol, buf_view(text)};
        return true;
    }
    err->kind = ERROR_INPUT;
    if (path_kind(protocol) != PATH_MISSING || strchr(protocol, '/'))
        return false;
    struct suggestion suggestion = {.typed = view_of_text(protocol)};
    for (size_t i = 0; i < bundled_count(); i++)
        suggest_offer(&suggestion, bundled_at(i)->name);
    error_set(err, ERROR_INPUT, "'%s' is neither a bundled description nor a file", protocol);
    if (suggestion.best)
        return error_add(err, "Did you mean %s?", suggestion.best);
    return error_add(err, "`backtalk protocols` lists the bundled ones.");
}

struct spec *spec_load(const struct strings *protocols, const struct strings *variables,
                       struct error *err) {
    struct spec_source *sources = xcalloc(protocols->len + 1, sizeof *sources);
    struct buf *texts = xcalloc(protocols->len + 1, sizeof *texts);
    struct endpoint *listeners = xcalloc(protocols->len + 1, sizeof *listeners);
    struct strings names = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < protocols->len; i++) {
        strings_take(&names, listeners_split(protocols->items[i], &listeners[i]));
        ok = find_source(names.items[i], &sources[i], &texts[i], err);
        sources[i].listener = &listeners[i];
    }
    struct spec *spec = ok ? spec_parse(sources, protocols->len, variables, err) : NULL;
    for (size_t i = 0; i < protocols->len; i++)
        buf_free(&texts[i]);
    strings_free(&names);
    free(listeners);
    free(texts);
    free(sources);
    return spec;
}
