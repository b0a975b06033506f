/* Carries out statements. While loading it goes on after an error, to find more of them. */
#include "script/machine.h"

static enum control_flow flow_of(bool ok) {
    return ok ? FLOW_NEXT : FLOW_FAILED;
}

static bool write_state(struct script *script, const struct syntax *target,
                        const struct state_declaration *state, struct value value) {
    size_t cell = state_find(script, state, target);
    if (cell == SIZE_MAX)
        return false;
    if (!script->cells || !script->writable)
        return script_fail(script, target->place,
                           "only the functions of s_hooks() and s_layer() may change a state");
    if (value.kind > VALUE_BYTES)
        return script_fail_value(script, target->place, value, "a string, a number or None");
    if (value.kind == VALUE_BYTES && value.bytes.len > SCRIPT_MAX_STATE)
        return script_fail(script, target->place, "this is longer than the limit of %d MB",
                           SCRIPT_MAX_STATE >> 20);
    cell_set(&script->cells[cell], value);
    return value.kind != VALUE_BYTES ||
           script_spend(script, target->place, value.bytes.len / BYTES_PER_STEP);
}

static bool assign_item(struct script *script, const struct syntax *target, struct value object,
                        struct value value) {
    struct value index, old;
    if (object.kind != VALUE_LIST && object.kind != VALUE_DICT)
        return script_fail_value(script, target->place, object, "a list or dict");
    if (object.list->lasting && script->sealed)
        return list_add(script, target->place, object.list, value); /* says why not */
    if (!evaluate(script, target->b, &index))
        return false;
    struct list *list = object.list;
    if (object.kind == VALUE_LIST) {
        if (!value_is_int(index))
            return script_fail_value(script, target->b->place, index, "a number");
        if (!operate_index(script, target->b->place, object, index, &old))
            return false;
        list->items[index.number + (index.number < 0 ? (integer)list->len : 0)] = value;
        return true;
    }
    struct value *slot = dict_find(script, list, index);
    if (slot)
        *slot = value;
    return slot || (list_add(script, target->place, list, index) &&
                    list_add(script, target->place, list, value));
}

static bool assign(struct script *script, const struct syntax *target, struct value value);

static bool assign_each(struct script *script, const struct syntax *targets, struct value value) {
    bool unknown = value.kind == VALUE_FOREIGN || value.kind == VALUE_FAILED;
    const struct list *items = NULL;
    if (!unknown && !value_items(script, targets->place, value, &items))
        return false;
    size_t count = 0;
    for (const struct syntax *target = targets->a; target; target = target->next, count++)
        if ((unknown || count < items->len) &&
            !assign(script, target, unknown ? value : items->items[count]))
            return false;
    return unknown || count == items->len ||
           script_fail(script, targets->place, "there are %zu names for %zu values", count,
                       items->len);
}

static bool assign(struct script *script, const struct syntax *target, struct value value) {
    if (!script_spend(script, target->place, 1))
        return false;
    if (target->kind == SYNTAX_NAME) {
        name_bind(script, target->symbol, value);
        return true;
    }
    if (target->kind == SYNTAX_LIST)
        return assign_each(script, target, value);
    struct value object;
    if (value.kind == VALUE_FAILED || !evaluate(script, target->a, &object))
        return false;
    if (object.kind == VALUE_FOREIGN)
        return true;
    if (target->kind == SYNTAX_INDEX)
        return assign_item(script, target, object, value);
    if (object.kind == VALUE_STATE)
        return write_state(script, target, object.state, value);
    return script_fail(script, target->place, "setting '%s' needs real Python",
                       target->symbol->text);
}

static bool execute_assign(struct script *script, const struct syntax *node) {
    struct value value;
    bool ok = evaluate(script, node->b, &value);
    for (const struct syntax *target = node->a; target; target = target->next)
        ok &= assign(script, target, ok ? value : (struct value){.kind = VALUE_FAILED});
    return ok;
}

static bool execute_augment(struct script *script, const struct syntax *node) {
    struct value left, right;
    return evaluate(script, node->a, &left) && evaluate(script, node->b, &right) &&
           operate(script, node->place, node->op, left, right, &left) &&
           assign(script, node->a, left);
}

/* What only real Python could decide is passed over, unless a declaration would be lost. */
static enum control_flow pass_over(struct script *script, const struct syntax *node,
                                   struct value reason) {
    return flow_of(!(syntax_declares(script, node->b) || syntax_declares(script, node->c)) ||
                   script_fail_value(script, node->place, reason, "a constant"));
}

static enum control_flow execute_if(struct script *script, const struct syntax *node) {
    struct value condition;
    if (!evaluate(script, node->a, &condition))
        return FLOW_FAILED;
    if (condition.kind == VALUE_FOREIGN)
        return pass_over(script, node, condition);
    return execute(script, value_is_true(condition) ? node->b : node->c);
}

static bool ends_loop(enum control_flow *flow) {
    bool ends = *flow != FLOW_NEXT && *flow != FLOW_CONTINUE;
    if (*flow == FLOW_BREAK || *flow == FLOW_CONTINUE)
        *flow = FLOW_NEXT;
    return ends;
}

static enum control_flow execute_while(struct script *script, const struct syntax *node) {
    for (struct value condition; evaluate(script, node->a, &condition);) {
        if (condition.kind == VALUE_FOREIGN)
            return pass_over(script, node, condition);
        enum control_flow flow = value_is_true(condition) ? execute(script, node->b) : FLOW_BREAK;
        if (ends_loop(&flow))
            return flow;
    }
    return FLOW_FAILED;
}

static enum control_flow execute_for(struct script *script, const struct syntax *node) {
    struct value value;
    const struct list *items;
    if (!evaluate(script, node->b, &value))
        return FLOW_FAILED;
    if (value.kind == VALUE_FOREIGN)
        return pass_over(script, node, value);
    if (!value_items(script, node->b->place, value, &items))
        return FLOW_FAILED;
    enum control_flow flow = FLOW_NEXT;
    for (size_t i = 0; i < items->len; i++) {
        flow = assign(script, node->a, items->items[i]) ? execute(script, node->c) : FLOW_FAILED;
        if (ends_loop(&flow))
            break;
    }
    return flow;
}

static enum control_flow execute_with(struct script *script, const struct syntax *node) {
    struct value object;
    bool ok = evaluate(script, node->a, &object);
    if (ok && (script->sealed || (object.kind != VALUE_OBJECT && object.kind != VALUE_FOREIGN)))
        return flow_of(script_fail_value(script, node->place, object, "a block"));
    if (node->b)
        name_bind(script, node->b->symbol, ok ? object : (struct value){.kind = VALUE_FAILED});
    enum control_flow flow = ok || !script->sealed ? execute(script, node->c) : FLOW_FAILED;
    if (ok && object.kind == VALUE_OBJECT)
        script->host.leave(script->host.data, object.object, node->place);
    return ok ? flow : FLOW_FAILED;
}

static void execute_import(struct script *script, const struct syntax *node) {
    const char *name = node->symbol->text;
    struct value value = name_find_predefined(script, node->symbol);
    if (value.kind == VALUE_UNSET)
        value = (struct value){.kind = VALUE_FOREIGN, .origin = name};
    name_bind(script, node->a->symbol, value);
}

static bool execute_global(struct script *script, const struct syntax *node) {
    if (script->sealed)
        return script_fail(script, node->place,
                           "only s_state() variables change during a conversation");
    for (const struct syntax *name = node->a; name && script->scope; name = name->next)
        name_bind(script, name->symbol, name->symbol->global)->global = true;
    return true;
}

static bool execute_expression(struct script *script, const struct syntax *node) {
    struct value value;
    if (node->kind != SYNTAX_NAME || script->sealed ||
        name_find(script, script->scope, node->symbol).kind != VALUE_UNSET)
        return evaluate(script, node, &value);
    script->host.bare_name(script->host.data, node->symbol->text, node->place);
    return true;
}

static enum control_flow execute_suite(struct script *script, const struct syntax *node) {
    enum control_flow flow = execute(script, node->a);
    if (flow == FLOW_NEXT)
        flow = execute(script, node->b);
    return flow == FLOW_NEXT ? execute(script, node->c) : flow;
}

static enum control_flow execute_one(struct script *script, const struct syntax *node) {
    struct value value = value_none();
    switch (node->kind) {
    case SYNTAX_ASSIGN:
        return flow_of(execute_assign(script, node));
    case SYNTAX_AUGMENT:
        return flow_of(execute_augment(script, node));
    case SYNTAX_IF:
        return execute_if(script, node);
    case SYNTAX_WHILE:
        return execute_while(script, node);
    case SYNTAX_FOR:
        return execute_for(script, node);
    case SYNTAX_WITH:
        return execute_with(script, node);
    case SYNTAX_SUITE:
        return execute_suite(script, node);
    case SYNTAX_RETURN:
        if (node->a && !evaluate(script, node->a, &value))
            return FLOW_FAILED;
        script->returned = value;
        return FLOW_RETURN;
    case SYNTAX_COLLECT:
        return flow_of(evaluate(script, node->a, &value) &&
                       list_add(script, node->place, script->collected, value));
    case SYNTAX_ASSERT:
        return flow_of(evaluate(script, node->a, &value) &&
                       (value_is_true(value) || script_fail(script, node->place, "this is false")));
    case SYNTAX_BREAK:
        return FLOW_BREAK;
    case SYNTAX_CONTINUE:
        return FLOW_CONTINUE;
    case SYNTAX_IMPORT:
        execute_import(script, node);
        return FLOW_NEXT;
    case SYNTAX_GLOBAL:
        return flow_of(execute_global(script, node));
    case SYNTAX_REFUSED:
        return flow_of(
            script_fail(script, node->place, "'%s' needs real Python", node->symbol->text));
    default:
        return flow_of(execute_expression(script, node));
    }
}

enum control_flow execute(struct script *script, const struct syntax *statements) {
    enum control_flow outcome = FLOW_NEXT;
    script->nesting++;
    for (const struct syntax *node = statements; node; node = node->next) {
        enum control_flow flow =
            script_spend(script, node->place, 1) ? execute_one(script, node) : 0;
        if (outcome != FLOW_FAILED)
            outcome = flow;
        if (flow != FLOW_NEXT && (flow != FLOW_FAILED || script->sealed || script->exhausted))
            break;
    }
    script->nesting--;
    return outcome;
}
