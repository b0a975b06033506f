/* The value of an expression. Whatever is computed from a foreign value is foreign too, so that a
 * script's set-up is passed over, and an error comes only when a declaration needs its result. */
#include "script/machine.h"

enum { MAX_NESTING = 1500 };

static bool evaluate_name(struct script *script, const struct syntax *node, struct value *result) {
    *result = name_find(script, script->scope, node->symbol);
    if (result->kind == VALUE_UNSET)
        return name_fail_unknown(script, script->scope, node);
    return result->kind != VALUE_FAILED;
}

static size_t count_of(const struct syntax *first) {
    size_t count = 0;
    for (const struct syntax *node = first; node; node = node->next)
        count++;
    return count;
}

static bool evaluate_list(struct script *script, const struct syntax *node, struct value *result) {
    *result = list_new(script, count_of(node->a));
    for (const struct syntax *item = node->a; item; item = item->next) {
        bool spread = item->kind == SYNTAX_STAR && node->kind == SYNTAX_LIST;
        struct value value;
        const struct list *values = &(struct list){.items = &value, .len = 1};
        if (!evaluate(script, spread ? item->a : item, &value) ||
            (spread && !value_items(script, item->place, value, &values)))
            return false;
        for (size_t i = 0; i < values->len; i++)
            if (!list_add(script, item->place, result->list, values->items[i]))
                return false;
    }
    if (node->kind == SYNTAX_DICT)
        result->kind = VALUE_DICT;
    return true;
}

static bool evaluate_comprehension(struct script *script, const struct syntax *node,
                                   struct value *result) {
    struct list *outer = script->collected;
    struct scope *scope = SCRIPT_NEW(script, struct scope, 1);
    scope->outer = script->scope;
    *result = list_new(script, 0);
    script->collected = result->list;
    script->scope = scope;
    enum control_flow flow = execute(script, node->a);
    script->scope = scope->outer;
    script->collected = outer;
    return flow != FLOW_FAILED;
}

static bool evaluate_unary(struct script *script, const struct syntax *node, struct value *result) {
    struct value operand;
    if (!evaluate(script, node->a, &operand))
        return false;
    if (node->op != OP_NOT)
        return operate(script, node->place, OP_SUBTRACT, value_int(node->op == OP_INVERT ? -1 : 0),
                       operand, result);
    *result = operand.kind == VALUE_FOREIGN ? operand : value_bool(!value_is_true(operand));
    return true;
}

static bool evaluate_binary(struct script *script, const struct syntax *node,
                            struct value *result) {
    struct value right;
    if (!evaluate(script, node->a, result))
        return false;
    if (node->op == OP_AND || node->op == OP_OR)
        return result->kind == VALUE_FOREIGN || value_is_true(*result) == (node->op == OP_OR) ||
               evaluate(script, node->b, result);
    return evaluate(script, node->b, &right) &&
           operate(script, node->place, node->op, *result, right, result);
}

static bool evaluate_conditional(struct script *script, const struct syntax *node,
                                 struct value *result) {
    if (!evaluate(script, node->a, result))
        return false;
    return result->kind == VALUE_FOREIGN ||
           evaluate(script, value_is_true(*result) ? node->b : node->c, result);
}

size_t state_find(struct script *script, const struct state_declaration *state,
                  const struct syntax *attribute) {
    for (size_t i = 0; i < state->count; i++)
        if (state->names[i] == attribute->symbol)
            return state->first_cell + i;
    struct suggestion suggestion = {.typed = view_of_text(attribute->symbol->text)};
    for (size_t i = 0; i < state->count; i++)
        suggest_offer(&suggestion, state->names[i]->text);
    script_fail_unknown(script, attribute->place, "variable", attribute->symbol->text,
                        suggestion.best);
    return SIZE_MAX;
}

static bool read_state(struct script *script, const struct syntax *node, struct value *result) {
    size_t cell = state_find(script, result->state, node);
    if (cell == SIZE_MAX)
        return false;
    if (!script->cells)
        return script_fail(script, node->place,
                           "a state has values only during a conversation; read it in a function "
                           "for compute= or s_hooks()");
    *result = script->cells[cell].value;
    if (result->kind != VALUE_BYTES)
        return true;
    result->bytes = script_keep(script, result->bytes); /* the cell may be assigned to next */
    return script_spend(script, node->place, result->bytes.len / BYTES_PER_STEP);
}

bool attribute_read(struct script *script, const struct syntax *node, struct value *object) {
    const char *name = node->symbol->text;
    if (object->kind == VALUE_STATE)
        return read_state(script, node, object);
    if (object->kind == VALUE_FOREIGN)
        return true;
    if (object->kind != VALUE_MODULE && object->kind != VALUE_OBJECT)
        return script_fail(script, node->place, "%s has no '%s'", value_kind_name(*object), name);
    struct value member = {0};
    if (object->kind == VALUE_MODULE)
        member = name_find_predefined(script, node->symbol);
    *object = member.kind ? member : (struct value){.kind = VALUE_FOREIGN, .origin = name};
    return true;
}

static bool evaluate_index(struct script *script, const struct syntax *node, struct value *result) {
    const struct syntax *index = node->b;
    struct value object, bounds[3] = {0};
    if (!evaluate(script, node->a, &object))
        return false;
    if (index->kind != SYNTAX_SLICE)
        return evaluate(script, index, bounds) &&
               operate_index(script, index->place, object, bounds[0], result);
    return (!index->a || evaluate(script, index->a, &bounds[0])) &&
           (!index->b || evaluate(script, index->b, &bounds[1])) &&
           (!index->c || evaluate(script, index->c, &bounds[2])) &&
           operate_slice(script, index->place, object, bounds, result);
}

static bool evaluate_format(struct script *script, const struct syntax *node,
                            struct value *result) {
    if (!evaluate(script, node->a, result))
        return false;
    script->text.len = 0;
    return result->kind == VALUE_FOREIGN ||
           (format_value(script, node->place, *result, node->constant->bytes) &&
            string_finish(script, node->place, true, result));
}

static bool evaluate_function(struct script *script, const struct syntax *node,
                              struct value *result) {
    size_t count = count_of(node->a);
    if (count > SCRIPT_MAX_PARAMETERS)
        return script_fail(script, node->place, "more than the limit of %d parameters",
                           SCRIPT_MAX_PARAMETERS);
    struct closure *function = SCRIPT_NEW(script, struct closure, 1);
    *function = (struct closure){.syntax = node, .outer = script->scope};
    struct value *fallback = function->defaults = SCRIPT_NEW(script, struct value, count);
    for (const struct syntax *parameter = node->a; parameter;
         parameter = parameter->next, fallback++)
        if (parameter->a && !evaluate(script, parameter->a, fallback))
            return false;
    *result = (struct value){.kind = VALUE_FUNCTION, .function = function};
    return true;
}

static bool dispatch(struct script *script, const struct syntax *node, struct value *result) {
    switch (node->kind) {
    case SYNTAX_LIST:
    case SYNTAX_DICT:
        return evaluate_list(script, node, result);
    case SYNTAX_COMPREHENSION:
        return evaluate_comprehension(script, node, result);
    case SYNTAX_UNARY:
        return evaluate_unary(script, node, result);
    case SYNTAX_BINARY:
        return evaluate_binary(script, node, result);
    case SYNTAX_CONDITIONAL:
        return evaluate_conditional(script, node, result);
    case SYNTAX_ATTRIBUTE:
        return evaluate(script, node->a, result) && attribute_read(script, node, result);
    case SYNTAX_INDEX:
        return evaluate_index(script, node, result);
    case SYNTAX_CALL:
        return invoke(script, node, result);
    case SYNTAX_FORMAT:
        return evaluate_format(script, node, result);
    case SYNTAX_FUNCTION:
        return evaluate_function(script, node, result);
    default:
        return script_fail(script, node->place, "expected a value");
    }
}

__attribute__((noinline)) static bool
evaluate_compound(struct script *script, const struct syntax *node, struct value *result) {
    *result = value_none();
    if (!script_spend(script, node->place, 1))
        return false;
    if (script->nesting >= MAX_NESTING)
        return script_fail(script, node->place, "this is nested too deeply");
    script->nesting++;
    bool ok = dispatch(script, node, result);
    script->nesting--;
    return ok;
}

/* Half of all nodes are leaves. Whoever holds them has paid for them, and they need no frame. */
bool evaluate(struct script *script, const struct syntax *node, struct value *result) {
    if (node->kind == SYNTAX_NAME)
        return evaluate_name(script, node, result);
    if (node->kind != SYNTAX_CONSTANT)
        return evaluate_compound(script, node, result);
    *result = *node->constant;
    return true;
}
