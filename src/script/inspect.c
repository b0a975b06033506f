/* Looks at code without running it. */
#include "script/machine.h"

enum { MAX_NESTING = 3000 };

bool syntax_declares(struct script *script, const struct syntax *statements) {
    for (const struct syntax *node = statements; node; node = node->next) {
        if (!script_spend(script, node->place, 1))
            return false;
        struct value value = {0};
        if (node->kind == SYNTAX_NAME)
            value = name_find(script, script->scope, node->symbol);
        if (value.kind == VALUE_FUNCTION || value.kind == VALUE_OBJECT ||
            (value.kind == VALUE_BUILTIN && value.builtin->declares) ||
            syntax_declares(script, node->a) || syntax_declares(script, node->b) ||
            syntax_declares(script, node->c))
            return true;
    }
    return false;
}

static bool inspect_function(struct script *script, struct function *function);

static bool inspect_name(struct script *script, const struct function *function,
                         const struct syntax *name) {
    for (const struct syntax *parameter = function->syntax->a; parameter;
         parameter = parameter->next)
        if (parameter->symbol == name->symbol)
            return false; /* it hides a global of the same name */
    struct value value = name_find(script, function->outer, name->symbol);
    bool certain = !name->symbol->local; /* else it may be one of the function's own */
    if (value.kind == VALUE_UNSET && certain)
        name_fail_unknown(script, function->outer, name);
    if (value.kind == VALUE_FOREIGN && certain && strcmp(value.origin, "print") != 0)
        script_fail_value(script, name->place, value, "an expression");
    if (value.kind == VALUE_BUILTIN && certain && value.builtin->declares)
        script_fail(script, name->place, "%s() cannot be called during a conversation",
                    value.builtin->name);
    if (value.kind == VALUE_FUNCTION)
        return inspect_function(script, value.function);
    return value.kind == VALUE_STATE;
}

static bool inspect(struct script *script, const struct function *function,
                    const struct syntax *node) {
    bool uses_state = false;
    script->nesting++;
    for (; node && script_spend(script, node->place, 1); node = node->next) {
        if (script->nesting > MAX_NESTING) {
            script_fail(script, node->place, "this is nested too deeply");
            break;
        }
        if (node->kind == SYNTAX_NAME)
            uses_state |= inspect_name(script, function, node);
        if (node->kind == SYNTAX_REFUSED)
            script_fail(script, node->place, "'%s' needs real Python", node->symbol->text);
        if (node->kind == SYNTAX_ATTRIBUTE && node->a->kind == SYNTAX_NAME) {
            struct value object = name_find(script, function->outer, node->a->symbol);
            if (object.kind == VALUE_STATE)
                state_find(script, object.state, node);
        }
        uses_state |= inspect(script, function, node->a);
        uses_state |= inspect(script, function, node->b);
        uses_state |= inspect(script, function, node->c);
    }
    script->nesting--;
    return uses_state;
}

static bool inspect_function(struct script *script, struct function *function) {
    if (!function->inspected) {
        function->inspected = true;
        function->uses_state = inspect(script, function, function->syntax->a);
        function->uses_state |= inspect(script, function, function->syntax->b);
    }
    return function->uses_state;
}

bool script_inspect(struct script *script, struct place place, struct value function,
                    size_t count) {
    if (function.kind == VALUE_BUILTIN && !function.builtin->declares) {
        if (function.builtin->required > count)
            script_fail(script, place, "%s() needs more arguments; call it in a lambda",
                        function.builtin->name);
        return false;
    }
    if (function.kind != VALUE_FUNCTION)
        return script_fail_value(script, place, function, "a function that computes");

    size_t least = 0, most = 0;
    for (const struct syntax *at = function.function->syntax->a; at; at = at->next) {
        least += at->op == OP_EQUAL && !at->a;
        most += at->op == OP_MULTIPLY ? SCRIPT_MAX_PARAMETERS : at->op == OP_EQUAL;
    }
    if (count < least || count > most)
        script_fail(script, place, "this function is called with %zu argument%s, but takes %zu",
                    count, count == 1 ? "" : "s", count < least ? least : most);
    return inspect_function(script, function.function);
}
