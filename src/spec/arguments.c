#include "base/suggest.h"
#include "base/text.h"
#include "spec/builder.h"

struct value argument(const struct call *call, const char *name) {
    size_t index = call_index(call, name);
    return index == SIZE_MAX ? (struct value){0} : call->args[index];
}

struct source_location argument_place(const struct call *call, const char *name) {
    return argument(call, name).kind ? call->places[call_index(call, name)] : call->place;
}

bool argument_flag(const struct call *call, const char *name, bool fallback) {
    struct value value = argument(call, name);
    return value_is_given(value) ? value_is_true(value) : fallback;
}

integer argument_int(struct call *call, const char *name, integer min, integer max,
                     integer fallback) {
    integer number;
    return value_is_given(argument(call, name)) &&
                   call_int(call, call_index(call, name), min, max, &number)
               ? number
               : fallback;
}

struct view argument_bytes(struct call *call, const char *name, const char *fallback) {
    struct view bytes;
    return value_is_given(argument(call, name)) && call_bytes(call, call_index(call, name), &bytes)
               ? bytes
               : view_of_text(fallback);
}

size_t argument_word(struct call *call, const char *name, const char *words, size_t fallback) {
    struct view given;
    if (!value_is_given(argument(call, name)) || !call_bytes(call, call_index(call, name), &given))
        return fallback;
    struct buf wanted = {0};
    size_t position = 0;
    for (; *words; position++) {
        struct view word = view_of(words, strcspn(words, " "));
        words += word.len + (words[word.len] == ' ');
        if (view_equals(word, given)) {
            buf_free(&wanted);
            return position;
        }
        buf_printf(&wanted, "%s\"%.*s\"",
                   !position ? ""
                   : *words  ? ", "
                             : " or ",
                   (int)word.len, word.data);
    }
    call_expects(call, call_index(call, name), buf_text(&wanted));
    buf_free(&wanted);
    return fallback;
}

static struct declared_name name_of(struct script *script, struct source_location place,
                                    struct value value) {
    const struct draft *draft = value.kind == VALUE_OBJECT ? value.object : NULL;
    if (draft)
        return draft->reference.text ? draft->reference
                                     : (struct declared_name){draft->node.name, place};
    if (value.kind != VALUE_BYTES)
        script_fail_value(script, place, value, "a name in quotes");
    else if (value.bytes.len > SPEC_MAX_NAME || view_find(value.bytes, view_of("", 1)) != SIZE_MAX)
        script_fail(script, place, "a name has at most %d bytes, none of them zero", SPEC_MAX_NAME);
    else
        return (struct declared_name){(const char *)script_keep(script, value.bytes).data, place};
    return (struct declared_name){NULL, place};
}

struct declared_name argument_name(struct call *call, const char *name) {
    struct value value = argument(call, name);
    struct source_location place = argument_place(call, name);
    return value_is_given(value) ? name_of(call->script, place, value)
                                 : (struct declared_name){NULL, place};
}

/* A value that is not a list counts as a list of one. */
static struct list as_list(struct value *value) {
    if (value->kind == VALUE_LIST)
        return *value->list;
    return (struct list){.items = value, .len = value_is_given(*value)};
}

struct names argument_names(struct call *call, const char *name) {
    struct value value = argument(call, name);
    struct source_location place = argument_place(call, name);
    struct list list = as_list(&value);
    if (!script_spend(call->script, place, 4 * list.len))
        return (struct names){0};
    struct declared_name *items = SCRIPT_NEW_PASSING(call->script, struct declared_name, list.len);
    size_t len = 0;
    for (size_t i = 0; i < list.len; i++) {
        items[len] = name_of(call->script, place, list.items[i]);
        len += items[len].text != NULL;
    }
    return (struct names){items, len};
}

struct hook argument_hook(struct call *call, const char *name, size_t count) {
    struct hook hook = {argument(call, name), argument_place(call, name)};
    if (!value_is_given(hook.function))
        return (struct hook){0};
    script_check_call(call->script, hook.place, hook.function, count);
    VEC_PUSH(&builder_of(call)->hooks, hook.function);
    return hook;
}

static struct rule_stage stage_named(struct script *script, struct declared_name name) {
    static const char *const words[] = {[STAGE_COPY] = "copy",
                                        [STAGE_LENGTH] = "length",
                                        [STAGE_COUNT] = "count",
                                        [STAGE_INCREMENT] = "increment"};
    struct suggestion suggestion = {.typed = view_of_text(name.text)};
    for (size_t kind = 0; kind < COUNT_OF(words); kind++) {
        if (strcmp(name.text, words[kind]) == 0)
            return (struct rule_stage){.kind = kind};
        suggest_offer(&suggestion, words[kind]);
    }
    const char *best;
    const struct builtin *builtin = script_find_function(name.text, &best);
    if (builtin)
        return (struct rule_stage){STAGE_CALL, {.kind = VALUE_BUILTIN, .builtin = builtin}};
    script_fail_unknown(script, name.place, "computation", name.text,
                        suggestion.best ? suggestion.best : best);
    return (struct rule_stage){.kind = STAGE_COPY};
}

void argument_stages(struct call *call, const char *name, size_t source_count, struct rule *rule) {
    struct value value = argument(call, name);
    struct list list = as_list(&value);
    rule->place = argument_place(call, name);
    if (list.len == 0 || rule->stage_count + list.len > RULE_MAX_STAGES) {
        call_expects(call, call_index(call, name), "a computation, or a list of up to four");
        return;
    }
    for (size_t i = 0; i < list.len; i++) {
        struct rule_stage *stage = &rule->stages[rule->stage_count];
        size_t inputs = rule->stage_count++ ? 1 : source_count;
        struct declared_name word = list.items[i].kind == VALUE_BYTES
                                        ? name_of(call->script, rule->place, list.items[i])
                                        : (struct declared_name){0};
        *stage = word.text ? stage_named(call->script, word)
                           : (struct rule_stage){STAGE_CALL, list.items[i]};
        if (stage->kind == STAGE_CALL)
            script_check_call(call->script, rule->place, stage->function, inputs);
        else if (inputs == 0)
            script_fail(call->script, rule->place, "say with of= what this is computed from");
    }
}

static bool has_high_bytes(struct view bytes) {
    for (size_t i = 0; i < bytes.len; i++)
        if (bytes.data[i] >= 0x80)
            return true;
    return false;
}

struct literal literal_of(struct script *script, struct source_location place,
                          const struct node *node, struct value value) {
    struct literal literal = {0};
    struct buf bytes = {0};
    if (!script_spend(script, place, node->size / 4))
        return literal;
    if (node->kind == NODE_INTEGER && value_is_int(value)) {
        integer most = node_mask(node);
        if (node->format == FORMAT_BINARY && (value.number > most || value.number < -most / 2 - 1))
            script_warn(script, place, "this number does not fit in %d bits, and is cut",
                        node->bits);
        if (node->is_signed && node->format == FORMAT_DECIMAL && value.number > most / 2 &&
            value.number <= most)
            value.number -= most + 1;
        node_write_number(node, value.number, &bytes);
        literal.number = (uint64_t)value.number & (node->format ? UINT64_MAX : node_mask(node));
    } else if (value.kind != VALUE_BYTES ||
               (node->kind == NODE_INTEGER &&
                (!value.bytes.len ||
                 node_read_number(node, value.bytes, &literal.number) != value.bytes.len))) {
        script_fail_value(script, place, value,
                          node->kind == NODE_INTEGER ? "a number" : "a string");
    } else if (value.bytes.len > TALK_MAX_MESSAGE) {
        script_fail(script, place, "this is longer than the limit of 1 MB for a message");
    } else {
        if (value.text && has_high_bytes(value.bytes) && !text_is_plain(value.bytes))
            boofuzz_warn(script, place, DIFFERS_HIGH_BYTES);
        buf_add(&bytes, value.bytes);
        if (bytes.len < node->size)
            node_fit(node, &bytes);
    }
    if (script_spend(script, place, 2 + bytes.len / 16))
        literal.bytes = script_keep(script, buf_view(&bytes));
    buf_free(&bytes);
    return literal;
}

struct literals literals_keep(struct script *script, struct literals literals) {
    struct view kept =
        script_keep(script, view_of(literals.items, literals.len * sizeof *literals.items));
    return (struct literals){(const struct literal *)kept.data, literals.len};
}
