/* The interpreter's memory, budget and names. */
#include "script/machine.h"

enum {
    LOAD_STEPS = 30 * 1000 * 1000,
    LOAD_BYTES = 768 << 20,
    CALL_STEPS = 1000 * 1000,
    CALL_BYTES = 64 << 20,
};

static const struct builtin *const pure_tables[] = {general_builtins, checksum_builtins,
                                                    crypto_builtins, compression_builtins, NULL};

struct script *script_new(const struct script_host *host) {
    struct script *script = NEW(struct script);
    script->host = *host;
    script->steps_left = LOAD_STEPS;
    return script;
}

void script_free(struct script *script) {
    if (!script)
        return;
    VEC_FREE(&script->sources);
    VEC_FREE(&script->symbols);
    VEC_FREE(&script->cell_defaults);
    VEC_FREE(&script->kept);
    map_free(&script->kept_index);
    map_free(&script->symbol_index);
    buf_free(&script->errors.text);
    buf_free(&script->warnings.text);
    buf_free(&script->text);
    arena_free(&script->lasting);
    arena_free(&script->passing);
    free(script);
}

void *script_host_data(const struct script *script) {
    return script->host.data;
}

void script_load(struct script *script, const char *name, struct view text) {
    if (script->files_open == 0) {
        map_clear(&script->symbol_index);
    }
    const char *kept_name = (const char *)script_keep(script, view_of_text(name)).data;
    VEC_PUSH(&script->sources, {kept_name, script_keep(script, text)});

    size_t errors = script->errors.count;
    const struct syntax *statements = syntax_parse(script, (uint32_t)script->sources.len - 1);
    if (script->errors.count > errors)
        return;
    struct scope *scope = script->scope;
    script->scope = NULL;
    script->files_open++;
    execute(script, statements);
    script->files_open--;
    script->scope = scope;
}

void script_seal(struct script *script) {
    script->sealed = true;
    script->host.data = NULL;
    VEC_FREE(&script->kept);
    map_free(&script->kept_index);
    arena_free(&script->passing);
}

void *script_alloc(struct script *script, size_t size) {
    return arena_alloc(script->sealed ? &script->passing : &script->lasting, size);
}

void *script_alloc_passing(struct script *script, size_t size) {
    return arena_alloc(&script->passing, size);
}

static struct view copy_bytes(struct script *script, struct view bytes) {
    uint8_t *copy = script_alloc(script, bytes.len + 1);
    if (bytes.len)
        memcpy(copy, bytes.data, bytes.len);
    return view_of(copy, bytes.len);
}

/* A description declares the same names and values in many messages. */
struct view script_keep(struct script *script, struct view bytes) {
    if (script->sealed)
        return copy_bytes(script, bytes);
    uint64_t hash = view_hash(bytes, 0);
    if (map_add(&script->kept_index, hash, (uint32_t)script->kept.len))
        VEC_PUSH(&script->kept, copy_bytes(script, bytes));
    struct view kept = script->kept.items[*map_find(&script->kept_index, hash)];
    return view_equals(kept, bytes) ? kept : copy_bytes(script, bytes);
}

bool script_spend(struct script *script, struct source_location place, size_t steps) {
    bool fits = script->sealed ? script->passing.total <= CALL_BYTES
                               : script->lasting.total + script->passing.total <= LOAD_BYTES;
    if (fits && steps <= script->steps_left && !script->exhausted) {
        script->steps_left -= steps;
        return true;
    }
    if (fits)
        script_fail(script, place, "this takes more than the limit of %d steps",
                    script->sealed ? CALL_STEPS : LOAD_STEPS);
    else
        script_fail(script, place, "this takes more than the limit of %d MB of memory",
                    (script->sealed ? CALL_BYTES : LOAD_BYTES) >> 20);
    script->exhausted = true;
    return false;
}

size_t script_cell_count(const struct script *script) {
    return script->cell_defaults.len;
}

void script_reset_cells(const struct script *script, struct cell *cells) {
    for (size_t i = 0; i < script->cell_defaults.len; i++)
        cell_set(&cells[i], script->cell_defaults.items[i]);
}

void script_begin(struct script *script, struct cell *cells, bool writable) {
    if (!script->sealed)
        return;
    arena_reset(&script->passing);
    script->steps_left = CALL_STEPS;
    script->exhausted = false;
    script->cells = cells;
    script->writable = writable;
}

struct symbol *symbol_intern(struct script *script, struct view text) {
    for (uint64_t key = view_hash(text, 0);; key++) {
        const uint32_t *index = map_find(&script->symbol_index, key);
        if (index && view_equals(view_of_text(script->symbols.items[*index]->text), text))
            return script->symbols.items[*index];
        if (index)
            continue;
        struct symbol *symbol = SCRIPT_NEW(script, struct symbol, 1);
        symbol->text = (const char *)script_keep(script, text).data;
        map_add(&script->symbol_index, key, (uint32_t)script->symbols.len);
        VEC_PUSH(&script->symbols, symbol);
        return symbol;
    }
}

static const struct builtin *find_in_tables(const struct builtin *const *tables, const char *name,
                                            struct suggestion *suggestion) {
    const struct builtin *found = NULL;
    for (; *tables && !found; tables++)
        found = builtin_find(*tables, name, suggestion);
    return found;
}

const struct builtin *script_find_function(const char *name, const char **best) {
    struct suggestion suggestion = {.typed = view_of_text(name)};
    const struct builtin *found = find_in_tables(pure_tables, name, &suggestion);
    *best = suggestion.best;
    return found;
}

static struct value find_predefined(const struct script *script, const char *name) {
    const struct builtin *builtin = find_in_tables(pure_tables, name, NULL);
    if (!builtin)
        builtin = find_in_tables(script->host.tables, name, NULL);
    if (!builtin && strcmp(name, state_builtin.name) == 0)
        builtin = &state_builtin;
    if (builtin)
        return (struct value){.kind = VALUE_BUILTIN, .builtin = builtin};
    if (strcmp(name, "__name__") == 0)
        return value_text(view_of_text("__main__"));
    return script->host.constant(name);
}

static struct binding *find_binding(struct script *script, const struct scope *scope,
                                    const struct symbol *symbol) {
    size_t passed = 0;
    struct binding *binding = scope->bindings;
    for (; binding && binding->symbol != symbol; binding = binding->next)
        passed++;
    script->steps_left -= MIN(script->steps_left, passed / 16);
    return binding;
}

struct value name_find(struct script *script, const struct scope *scope, struct symbol *symbol) {
    for (; scope && symbol->local; scope = scope->outer) {
        const struct binding *binding = find_binding(script, scope, symbol);
        if (binding && binding->global)
            break;
        if (binding)
            return binding->value;
    }
    return symbol->global.kind ? symbol->global : name_find_predefined(script, symbol);
}

struct value name_find_predefined(struct script *script, struct symbol *symbol) {
    if (!symbol->looked_up)
        symbol->predefined = find_predefined(script, symbol->text);
    symbol->looked_up = true;
    return symbol->predefined;
}

bool name_fail_unknown(struct script *script, const struct scope *scope,
                       const struct syntax *name) {
    enum { MAX_OFFERED = 10000 };
    const char *text = name->symbol->text;
    struct suggestion suggestion = {.typed = view_of_text(text)};
    if (script->sealed && script_failed(script))
        return false;
    for (; scope; scope = scope->outer)
        for (const struct binding *binding = scope->bindings; binding; binding = binding->next)
            suggest_offer(&suggestion, binding->symbol->text);
    for (size_t i = 0; i < MIN(script->symbols.len, (size_t)MAX_OFFERED); i++) {
        const struct symbol *symbol = script->symbols.items[script->symbols.len - 1 - i];
        if ((symbol->global.kind || symbol->local) && strcmp(symbol->text, text) != 0)
            suggest_offer(&suggestion, symbol->text);
    }
    find_in_tables(script->host.tables, text, &suggestion);
    find_in_tables(pure_tables, text, &suggestion);
    suggest_offer(&suggestion, state_builtin.name);
    return script_fail_unknown(script, name->place, "name", text, suggestion.best);
}

struct binding *name_bind(struct script *script, struct symbol *symbol, struct value value) {
    struct scope *scope = script->scope;
    struct binding *binding = scope ? find_binding(script, scope, symbol) : NULL;
    if (!scope || (binding && binding->global)) {
        symbol->global = value;
        return binding;
    }
    if (!binding) {
        binding = SCRIPT_NEW(script, struct binding, 1);
        *binding = (struct binding){.symbol = symbol, .next = scope->bindings};
        scope->bindings = binding;
        symbol->local = true;
    }
    binding->value = value;
    return binding;
}

bool script_fail_value(struct script *script, struct source_location place, struct value value,
                       const char *wanted) {
    if (value.kind == VALUE_FAILED)
        return false;
    if (value.kind == VALUE_FOREIGN)
        return script_fail(script, place,
                           "'%s' needs real Python, and a description is never run as Python; "
                           "write %s here",
                           value.origin, wanted);
    return script_fail(script, place, "expected %s, not %s", wanted, value_kind_name(value));
}

struct value list_new(struct script *script, size_t cap) {
    struct list *list = SCRIPT_NEW(script, struct list, 1);
    *list = (struct list){SCRIPT_NEW(script, struct value, cap), 0, cap, !script->sealed};
    return (struct value){.kind = VALUE_LIST, .list = list};
}

bool list_add(struct script *script, struct source_location place, struct list *list,
              struct value item) {
    if (list->lasting && script->sealed)
        return script_fail(script, place, "only s_state() variables change during a conversation");
    if (list->len == list->cap) {
        list->cap = list->cap * 2 + 4;
        struct value *items = SCRIPT_NEW(script, struct value, list->cap);
        list->items = memcpy(items, list->items, list->len * sizeof *items);
    }
    list->items[list->len++] = item;
    return script_spend(script, place, 2);
}

uint8_t *string_new(struct script *script, struct source_location place, size_t len, bool text,
                    struct value *string) {
    if (len > SCRIPT_MAX_STRING) {
        script_fail(script, place, "this string is longer than the limit of %d MB",
                    SCRIPT_MAX_STRING >> 20);
        return NULL;
    }
    if (!script_spend(script, place, len / BYTES_PER_STEP))
        return NULL;
    uint8_t *bytes = script_alloc(script, len + 1);
    *string = (struct value){.kind = VALUE_BYTES, .text = text, .bytes = view_of(bytes, len)};
    return bytes;
}

bool string_finish(struct script *script, struct source_location place, bool text,
                   struct value *string) {
    uint8_t *bytes = string_new(script, place, script->text.len, text, string);
    if (bytes && script->text.len)
        memcpy(bytes, script->text.data, script->text.len);
    script->text.len = 0;
    return bytes != NULL;
}
