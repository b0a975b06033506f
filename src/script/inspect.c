/* Looks at code without running it. */
#include "script/machine.h"

#include "base/text.h"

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

static bool inspect_function(struct script *script, struct closure *function);

static bool is_target(const struct syntax *target, const struct symbol *symbol) {
    bool found = target->kind == SYNTAX_NAME && target->symbol == symbol;
    for (const struct syntax *item = target->a; target->kind == SYNTAX_LIST && item;
         item = item->next)
        found |= is_target(item, symbol);
    return found;
}

/* Whether the code has a variable of that name, or a function in it has such a parameter. */
static bool binds(struct script *script, const struct syntax *node, const struct symbol *symbol) {
    for (; node && script_spend(script, node->place, 1); node = node->next) {
        bool assigns =
            node->kind == SYNTAX_ASSIGN || node->kind == SYNTAX_FOR || node->kind == SYNTAX_IMPORT;
        for (const struct syntax *at = node->a; at && (assigns || node->kind == SYNTAX_FUNCTION);
             at = at->next)
            if (assigns ? is_target(at, symbol) : at->symbol == symbol)
                return true;
        if (binds(script, node->a, symbol) || binds(script, node->b, symbol) ||
            binds(script, node->c, symbol))
            return true;
    }
    return false;
}

static bool inspect_name(struct script *script, const struct closure *function,
                         const struct syntax *name) {
    struct syntax alone = *function->syntax;
    alone.next = NULL;
    if (name->symbol->local && binds(script, &alone, name->symbol))
        return false;
    struct value value = name_find(script, function->outer, name->symbol);
    if (value.kind == VALUE_UNSET)
        name_fail_unknown(script, function->outer, name);
    if (value.kind == VALUE_FOREIGN && strcmp(value.origin, "print") != 0)
        script_fail_value(script, name->place, value, "an expression");
    if (value.kind == VALUE_BUILTIN && value.builtin->declares)
        script_fail(script, name->place, "%s() cannot be called during a conversation",
                    value.builtin->name);
    if (value.kind == VALUE_FUNCTION)
        return inspect_function(script, value.function);
    return value.kind == VALUE_STATE;
}

static bool inspect(struct script *script, const struct closure *function,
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

static bool inspect_function(struct script *script, struct closure *function) {
    if (!function->inspected) {
        function->inspected = true;
        function->uses_state = inspect(script, function, function->syntax->a);
        function->uses_state |= inspect(script, function, function->syntax->b);
    }
    return function->uses_state;
}

bool script_inspect(struct script *script, struct value function) {
    return function.kind == VALUE_FUNCTION && inspect_function(script, function.function);
}

void script_check_call(struct script *script, struct source_location place, struct value function,
                       size_t count) {
    if (function.kind == VALUE_BUILTIN && !function.builtin->declares) {
        if (function.builtin->required > count)
            script_fail(script, place, "%s() needs more arguments; call it in a lambda",
                        function.builtin->name);
        return;
    }
    if (function.kind != VALUE_FUNCTION) {
        script_fail_value(script, place, function, "a function that computes");
        return;
    }

    size_t least = 0, most = 0;
    for (const struct syntax *at = function.function->syntax->a; at; at = at->next) {
        least += at->op == OP_EQUAL && !at->a;
        most += at->op == OP_MULTIPLY ? SCRIPT_MAX_PARAMETERS : at->op == OP_EQUAL;
    }
    if (count < least || count > most)
        script_fail(script, place, "this function is called with %zu argument%s, but takes %zu",
                    count, PLURAL(count), count < least ? least : most);
}
