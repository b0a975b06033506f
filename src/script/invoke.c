/* Calls: gathering the arguments, and binding them to a function's or a builtin's parameters. */
#include "script/machine.h"

enum { MAX_ARGUMENTS = 256 };

const struct builtin state_builtin = {.name = "s_state", .declares = true};

const struct builtin *builtin_find(const struct builtin *table, const char *name,
                                   struct suggestion *suggestion) {
    for (; table->name; table++) {
        if (table->name[0] == name[0] && strcmp(table->name, name) == 0)
            return table;
        if (suggestion)
            suggest_offer(suggestion, table->name);
    }
    return NULL;
}

/* Takes the next name from a builtin's parameters. */
static bool next_parameter(const char **rest, struct view *name) {
    *name = view_of(*rest, strcspn(*rest, " "));
    *rest += name->len + ((*rest)[name->len] == ' ');
    return name->len > 0;
}

size_t call_index(const struct call *call, const char *name) {
    const char *rest = call->builtin->parameters;
    struct view parameter, wanted = view_of_text(name);
    for (size_t i = 0; next_parameter(&rest, &parameter); i++)
        if (view_equals(parameter, wanted))
            return i;
    return SIZE_MAX;
}

static struct view parameter_name(const struct builtin *builtin, size_t index) {
    const char *rest = builtin->parameters;
    struct view name;
    while (next_parameter(&rest, &name) && name.data[0] != '*' && index--)
        continue;
    return name;
}

bool call_expects(struct call *call, size_t index, const char *wanted) {
    struct value given = call->args[index];
    struct view name = parameter_name(call->builtin, index);
    if (given.kind == VALUE_FOREIGN || given.kind == VALUE_FAILED || name.data[0] == '*')
        return script_fail_value(call->script, call->places[index], given, wanted);
    return script_fail(call->script, given.kind ? call->places[index] : call->place,
                       "'%.*s' of %s() must be %s", (int)name.len, name.data, call->builtin->name,
                       wanted);
}

bool call_bytes(struct call *call, size_t index, struct view *bytes) {
    *bytes = view_of(NULL, 0);
    if (call->args[index].kind != VALUE_BYTES)
        return call_expects(call, index, "a string");
    *bytes = call->args[index].bytes;
    return script_spend(call->script, call->place, bytes->len / BYTES_PER_STEP);
}

bool call_int(struct call *call, size_t index, integer min, integer max, integer *number) {
    struct value given = call->args[index];
    *number = min;
    if (value_is_int(given) && given.number >= min && given.number <= max) {
        *number = given.number;
        return true;
    }
    struct buf wanted = {0};
    buf_add_text(&wanted, "a number from ");
    integer_format(&wanted, min, 10);
    buf_add_text(&wanted, " to ");
    integer_format(&wanted, max, 10);
    call_expects(call, index, buf_text(&wanted));
    buf_free(&wanted);
    return false;
}

bool call_list(struct call *call, size_t index, const struct list **list) {
    return value_items(call->script, call->places[index], call->args[index], list) &&
           script_spend(call->script, call->place, (*list)->len);
}

uint8_t *call_return_room(struct call *call, size_t len) {
    return string_new(call->script, call->place, len, false, &call->result);
}

bool call_return_bytes(struct call *call, struct view bytes) {
    uint8_t *room = call_return_room(call, bytes.len);
    if (room && bytes.len)
        memcpy(room, bytes.data, bytes.len);
    return room != NULL;
}

static bool fail_keyword(struct call *call, const struct argument *argument) {
    struct suggestion suggestion = {.typed = view_of_text(argument->keyword->text)};
    const char *rest = call->builtin->parameters;
    for (struct view name; next_parameter(&rest, &name);)
        suggest_offer(&suggestion, (const char *)script_keep(call->script, name).data);
    return script_fail_unknown(call->script, argument->place, "argument", argument->keyword->text,
                               suggestion.best);
}

static bool bind_builtin(struct call *call, const struct arguments *arguments) {
    const struct builtin *builtin = call->builtin;
    size_t limit = *builtin->parameters != '\0', next = 0;
    for (const char *at = builtin->parameters; *at; at++)
        limit = *at == '*' ? SCRIPT_MAX_PARAMETERS : limit + (*at == ' ');
    memset(call->args, 0, MAX(limit, builtin->required) * sizeof *call->args);

    for (size_t i = 0; i < arguments->len; i++) {
        const struct argument *argument = &arguments->items[i];
        size_t index = argument->keyword ? call_index(call, argument->keyword->text) : next++;
        if (index == SIZE_MAX)
            return fail_keyword(call, argument);
        if (index >= limit)
            return script_fail(call->script, argument->place, "%s() takes at most %zu arguments",
                               builtin->name, limit);
        if (call->args[index].kind)
            return script_fail(call->script, argument->place, "this argument is given twice");
        call->args[index] = argument->value;
        call->places[index] = argument->place;
        call->count = MAX(call->count, index + 1);
    }
    for (size_t i = 0; i < builtin->required; i++) {
        struct view name = call->args[i].kind ? view_of(NULL, 0) : parameter_name(builtin, i);
        if (name.len)
            return script_fail(call->script, call->place, "%s() needs '%.*s'", builtin->name,
                               (int)name.len, name.data);
    }
    return true;
}

static bool declare_state(struct script *script, const struct arguments *arguments,
                          struct value *result) {
    struct state_declaration *state = SCRIPT_NEW(script, struct state_declaration, 1);
    state->names = SCRIPT_NEW(script, const struct symbol *, arguments->len);
    state->first_cell = script->cell_defaults.len;
    for (const struct argument *at = arguments->items; state->count < arguments->len; at++) {
        if (!at->keyword)
            return script_fail(script, at->place, "expected NAME=VALUE");
        if (at->value.kind > VALUE_BYTES ||
            (at->value.kind == VALUE_BYTES && at->value.bytes.len > SCRIPT_MAX_STATE))
            return script_fail_value(script, at->place, at->value,
                                     "a short string, a number or None");
        if (script->cell_defaults.len == MAX_ARGUMENTS)
            return script_fail(script, at->place, "more than the limit of %d variables in states",
                               MAX_ARGUMENTS);
        state->names[state->count++] = at->keyword;
        VEC_PUSH(&script->cell_defaults, at->value);
    }
    *result = (struct value){.kind = VALUE_STATE, .state = state};
    return true;
}

static bool call_builtin(struct script *script, struct source_location place,
                         const struct builtin *builtin, struct value self,
                         const struct arguments *arguments, struct value *result) {
    if (builtin->declares) {
        if (script->sealed)
            return script_fail(script, place, "%s() cannot be called during a conversation",
                               builtin->name);
        if (builtin == &state_builtin)
            return declare_state(script, arguments, result);
    } else {
        for (size_t i = 0; i < arguments->len; i++) {
            *result = arguments->items[i].value;
            if (result->kind == VALUE_FOREIGN)
                return true;
        }
    }
    struct call call; /* too large to clear for each call */
    call.script = script;
    call.builtin = builtin;
    call.place = place;
    call.self = self;
    call.count = 0;
    call.result = value_none();
    bool ok = bind_builtin(&call, arguments) && builtin->run(&call);
    *result = call.result;
    return ok;
}

static const char *function_name(const struct closure *function) {
    return function->syntax->symbol ? function->syntax->symbol->text : "lambda";
}

/* What is left of the arguments goes to *args or **kwargs. */
static bool gather_rest(struct script *script, const struct syntax *parameter,
                        const struct arguments *arguments, bool *used, struct value *rest) {
    bool keywords = parameter->op == OP_POWER;
    size_t left = 0;
    for (size_t i = 0; i < arguments->len; i++)
        left += !used[i];
    *rest = list_new(script, keywords ? 2 * left : left);
    rest->kind = keywords ? VALUE_DICT : VALUE_LIST;
    for (size_t i = 0; i < arguments->len; i++) {
        const struct argument *argument = &arguments->items[i];
        if (used[i] || keywords != (argument->keyword != NULL))
            continue;
        used[i] = true;
        if ((argument->keyword && !list_add(script, argument->place, rest->list,
                                            value_text(view_of_text(argument->keyword->text)))) ||
            !list_add(script, argument->place, rest->list, argument->value))
            return false;
    }
    return true;
}

static bool bind_function(struct script *script, struct source_location place,
                          const struct closure *function, const struct arguments *arguments) {
    bool used[MAX_ARGUMENTS];
    memset(used, 0, arguments->len);
    const struct value *fallback = function->defaults;
    for (const struct syntax *parameter = function->syntax->a; parameter;
         parameter = parameter->next) {
        struct value value = *fallback++;
        for (size_t i = 0; i < arguments->len && parameter->op == OP_EQUAL; i++) {
            const struct argument *argument = &arguments->items[i];
            /* By its text, since a function may be called when another file is loading. */
            if (!used[i] && (!argument->keyword ||
                             strcmp(argument->keyword->text, parameter->symbol->text) == 0)) {
                used[i] = true;
                value = argument->value;
                break;
            }
        }
        if (parameter->op != OP_EQUAL && !gather_rest(script, parameter, arguments, used, &value))
            return false;
        if (value.kind == VALUE_UNSET)
            return script_fail(script, place, "%s() needs '%s'", function_name(function),
                               parameter->symbol->text);
        name_bind(script, parameter->symbol, value);
    }
    for (size_t i = 0; i < arguments->len; i++)
        if (!used[i])
            return script_fail(script, arguments->items[i].place, "%s() has no parameter for this",
                               function_name(function));
    return true;
}

static bool call_function(struct script *script, struct source_location place,
                          const struct closure *function, const struct arguments *arguments,
                          struct value *result) {
    if (script->calls == SCRIPT_MAX_DEPTH) {
        script_fail(script, place, "calls are nested deeper than the limit of %d",
                    SCRIPT_MAX_DEPTH);
        script->exhausted = true; /* each caller would go on to report the same */
        return false;
    }
    struct scope *caller = script->scope;
    script->scope = SCRIPT_NEW(script, struct scope, 1);
    script->scope->outer = function->outer;
    script->calls++;
    enum control_flow flow = bind_function(script, place, function, arguments)
                                 ? execute(script, function->syntax->b)
                                 : FLOW_FAILED;
    script->calls--;
    script->scope = caller;
    *result = flow == FLOW_RETURN ? script->returned : value_none();
    return flow != FLOW_FAILED;
}

static bool call_value(struct script *script, struct source_location place, struct value function,
                       struct value self, const struct arguments *arguments, struct value *result) {
    if (function.kind == VALUE_FUNCTION)
        return call_function(script, place, function.function, arguments, result);
    if (function.kind == VALUE_BUILTIN)
        return call_builtin(script, place, function.builtin, self, arguments, result);
    *result = function;
    return function.kind == VALUE_FOREIGN ||
           script_fail_value(script, place, function, "a function");
}

bool script_call(struct script *script, struct source_location place, struct value function,
                 const struct value *args, size_t count, struct value *result) {
    struct argument items[SCRIPT_MAX_PARAMETERS];
    REQUIRE(count <= COUNT_OF(items));
    for (size_t i = 0; i < count; i++)
        items[i] = (struct argument){.value = args[i], .place = place};
    return call_value(script, place, function, value_none(), &(struct arguments){items, count},
                      result);
}

static bool add_argument(struct script *script, struct arguments *arguments, size_t *cap,
                         struct argument argument) {
    if (arguments->len == MAX_ARGUMENTS)
        return script_fail(script, argument.place, "more than the limit of %d arguments",
                           MAX_ARGUMENTS);
    if (arguments->len == *cap) {
        struct argument *items = SCRIPT_NEW_PASSING(script, struct argument, *cap *= 4);
        arguments->items = memcpy(items, arguments->items, arguments->len * sizeof *items);
    }
    arguments->items[arguments->len++] = argument;
    return true;
}

static bool spread(struct script *script, const struct syntax *star, struct value value,
                   struct arguments *arguments, size_t *cap) {
    bool keywords = star->op == OP_POWER;
    if (value.kind != (keywords ? VALUE_DICT : VALUE_LIST) || (keywords && script->sealed))
        return script_fail_value(script, star->place, value,
                                 keywords ? "a constant dict" : "a list");
    for (size_t i = 0; i + keywords < value.list->len; i += 1 + keywords) {
        const struct value *item = &value.list->items[i];
        if (keywords && (item->kind != VALUE_BYTES || item->bytes.len > MAX_ARGUMENTS))
            return script_fail_value(script, star->place, *item, "names as keys");
        struct symbol *keyword = keywords ? symbol_intern(script, item->bytes) : NULL;
        if (!add_argument(script, arguments, cap,
                          (struct argument){keyword, item[keywords], star->place}))
            return false;
    }
    return true;
}

static bool gather(struct script *script, const struct syntax *node, struct arguments *arguments,
                   size_t cap) {
    for (; node; node = node->next) {
        bool keyword = node->kind == SYNTAX_KEYWORD, star = node->kind == SYNTAX_STAR;
        struct argument argument = {.keyword = keyword ? node->symbol : NULL, .place = node->place};
        if (!evaluate(script, keyword || star ? node->a : node, &argument.value))
            return false;
        if (star ? !spread(script, node, argument.value, arguments, &cap)
                 : !add_argument(script, arguments, &cap, argument))
            return false;
    }
    return true;
}

static const struct builtin *methods_of(const struct script *script, struct value self) {
    switch (self.kind) {
    case VALUE_INT:
        return int_methods;
    case VALUE_BYTES:
        return string_methods;
    case VALUE_LIST:
        return list_methods;
    case VALUE_DICT:
        return dict_methods;
    case VALUE_BUILTIN:
        return class_methods;
    case VALUE_FOREIGN:
        return script->host.foreign_methods;
    default:
        return NULL;
    }
}

static bool find_method(struct script *script, const struct syntax *node, struct value self,
                        struct value *method) {
    const struct builtin *methods = methods_of(script, self);
    const char *name = node->symbol->text;
    *method = (struct value){.kind = VALUE_BUILTIN};
    if (methods && (method->builtin = builtin_find(methods, name, NULL)))
        return true;
    *method = self;
    if (!methods || self.kind == VALUE_FOREIGN)
        return attribute_read(script, node, method);
    struct suggestion suggestion = {.typed = view_of_text(name)};
    builtin_find(methods, name, &suggestion);
    return script_fail_unknown(script, node->place, "method", name, suggestion.best);
}

bool invoke(struct script *script, const struct syntax *call, struct value *result) {
    struct value self = value_none(), function;
    const struct syntax *callee = call->a;
    if (callee->kind == SYNTAX_ATTRIBUTE
            ? !evaluate(script, callee->a, &self) || !find_method(script, callee, self, &function)
            : !evaluate(script, callee, &function))
        return false;
    struct argument few[8];
    struct arguments arguments = {few, 0};
    return gather(script, call->b, &arguments, COUNT_OF(few)) &&
           script_spend(script, call->place, arguments.len) &&
           call_value(script, call->place, function, self, &arguments, result);
}
