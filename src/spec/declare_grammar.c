/* Makes a grammar of a dict that has a list of alternatives for each rule. Only the rules that the
 * start leads to are read, so one dict can serve fields of several kinds. */
#include "base/suggest.h"
#include "spec/builder.h"
#include "spec/grammar.h"

#include <ctype.h>

enum { UNKNOWN_DEPTH = GRAMMAR_MAX_DEPTH + 1 };

struct grammar_reader {
    struct script *script;
    struct source_location place;
    const struct list *dict;
    struct grammar_rule *rules; /* with room for all of the dict's and the built-in ones */
    VEC(struct mentioned_rule {
        const char *name;
        struct value alternatives;
        struct production *productions;
    }) mentioned; /* in the order of `rules` */
};

static const struct {
    const char *name;
    enum grammar_rule_kind kind;
} built_in_rules[] = {{"integer", RULE_INTEGER}, {"byte", RULE_BYTE}};

static const struct grammar_rule *add_rule(struct grammar_reader *reader, struct view name,
                                           enum grammar_rule_kind kind, struct value alternatives) {
    struct grammar_rule *rule = &reader->rules[reader->mentioned.len];
    *rule = (struct grammar_rule){kind, .depth = kind == RULE_PRODUCTIONS ? UNKNOWN_DEPTH : 0};
    VEC_PUSH(&reader->mentioned,
             {(const char *)script_keep(reader->script, name).data, alternatives});
    return rule;
}

/* NULL after an error. */
static const struct grammar_rule *find_rule(struct grammar_reader *reader, struct view name) {
    const struct list *dict = reader->dict;
    if (!script_spend(reader->script, reader->place, 1 + dict->len / 16))
        return NULL;
    for (size_t i = 0; i < reader->mentioned.len; i++)
        if (view_equals(view_of_text(reader->mentioned.items[i].name), name))
            return &reader->rules[i];
    for (size_t i = 0; i < dict->len; i += 2)
        if (view_equals(dict->items[i].bytes, name))
            return add_rule(reader, name, RULE_PRODUCTIONS, dict->items[i + 1]);
    for (size_t i = 0; i < COUNT_OF(built_in_rules); i++)
        if (view_equals(view_of_text(built_in_rules[i].name), name))
            return add_rule(reader, name, built_in_rules[i].kind, value_none());

    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < dict->len; i += 2)
        suggest_offer(&suggestion,
                      (const char *)script_keep(reader->script, dict->items[i].bytes).data);
    script_fail_unknown(reader->script, reader->place, "rule",
                        (const char *)script_keep(reader->script, name).data, suggestion.best);
    return NULL;
}

/* The name in a "<name>" at the start of the text. Empty if there is none. */
static struct view leading_name(struct view text) {
    size_t end = 1;
    if (!view_starts_with(text, view_of_text("<")))
        return view_of(NULL, 0);
    while (end < text.len && (isalnum(text.data[end]) || text.data[end] == '_'))
        end++;
    return view_slice(text, 1, end < text.len && text.data[end] == '>' ? end - 1 : 0);
}

static bool read_production(struct grammar_reader *reader, struct view text,
                            struct production *production) {
    size_t most = 1;
    for (size_t i = 0; i < text.len; i++)
        most += text.data[i] == '<';
    if (!script_spend(reader->script, reader->place, 2 * most + text.len / 16))
        return false;
    struct grammar_piece *pieces = SCRIPT_NEW(reader->script, struct grammar_piece, most);
    size_t count = 0, start = 0;
    for (size_t at = 0; at < text.len; at = MAX(at + 1, start)) {
        struct view rest = view_slice(text, at, SIZE_MAX), name = leading_name(rest);
        if (view_starts_with(rest, view_of_text("<<"))) {
            pieces[count++].text = view_slice(text, start, at + 1 - start);
            start = at + 2;
        } else if (name.len) {
            pieces[count].text = view_slice(text, start, at - start);
            if (!(pieces[count++].rule = find_rule(reader, name)))
                return false;
            start = at + name.len + 2;
        }
    }
    if (start < text.len)
        pieces[count++].text = view_slice(text, start, SIZE_MAX);
    *production = (struct production){pieces, count, UNKNOWN_DEPTH};
    return true;
}

static bool read_rule(struct grammar_reader *reader, size_t index) {
    struct grammar_rule *rule = &reader->rules[index];
    const char *name = reader->mentioned.items[index].name;
    struct value alternatives = reader->mentioned.items[index].alternatives;
    if (rule->kind != RULE_PRODUCTIONS)
        return true;
    size_t count = alternatives.kind == VALUE_LIST ? alternatives.list->len : 0;
    bool are_strings = count > 0;
    for (size_t i = 0; i < count; i++)
        are_strings &= alternatives.list->items[i].kind == VALUE_BYTES;
    if (!are_strings)
        return script_fail(reader->script, reader->place,
                           "the rule '%s' needs a list of one or more strings", name);

    struct production *productions = SCRIPT_NEW(reader->script, struct production, count);
    rule->productions = reader->mentioned.items[index].productions = productions;
    rule->production_count = count;
    for (size_t i = 0; i < count; i++) {
        if (!read_production(reader, alternatives.list->items[i].bytes, &productions[i]))
            return false;
        const struct grammar_piece *first = productions[i].pieces;
        rule->left_recursive |=
            productions[i].piece_count && !first->text.len && first->rule == rule;
    }
    return true;
}

static unsigned depth_of(const struct production *production) {
    unsigned deepest = 0;
    for (size_t i = 0; i < production->piece_count; i++)
        if (production->pieces[i].rule)
            deepest = MAX(deepest, production->pieces[i].rule->depth);
    return MIN(deepest + 1, (unsigned)UNKNOWN_DEPTH);
}

/* Returns whether any rule has turned out shallower than was known. */
static bool update_depths(struct grammar_reader *reader) {
    bool changed = false;
    for (size_t index = reader->mentioned.len; index-- > 0;) {
        struct grammar_rule *rule = &reader->rules[index];
        for (size_t i = 0; i < rule->production_count; i++) {
            struct production *production = &reader->mentioned.items[index].productions[i];
            production->depth = depth_of(production);
            changed |= production->depth < rule->depth;
            rule->depth = MIN(rule->depth, production->depth);
        }
    }
    return changed;
}

static bool read_rules(struct grammar_reader *reader, struct view start) {
    if (!find_rule(reader, start))
        return false;
    for (size_t i = 0; i < reader->mentioned.len; i++)
        if (!read_rule(reader, i))
            return false;
    while (update_depths(reader)) {
    }
    /* The last to be mentioned is the likeliest cause. */
    for (size_t i = reader->mentioned.len; i-- > 0;)
        if (reader->rules[i].depth == UNKNOWN_DEPTH)
            return script_fail(reader->script, reader->place,
                               "the rule '%s' does not end within %d levels; give it an "
                               "alternative that does not lead back to it",
                               reader->mentioned.items[i].name, GRAMMAR_MAX_DEPTH);
    return true;
}

static bool is_dict_of_rules(struct value value) {
    size_t len = value.kind == VALUE_DICT ? value.list->len : 0;
    for (size_t i = 0; i < len; i += 2)
        if (value.list->items[i].kind != VALUE_BYTES ||
            memchr(value.list->items[i].bytes.data ?: (const uint8_t *)"", 0,
                   value.list->items[i].bytes.len))
            return false;
    return len > 0 && len / 2 + COUNT_OF(built_in_rules) <= GRAMMAR_MAX_RULES;
}

const struct grammar *argument_grammar(struct call *call) {
    struct value dict = argument(call, "grammar");
    bool has_start = value_is_given(argument(call, "start"));
    if (!value_is_given(dict)) {
        if (has_start)
            script_fail(call->script, argument_place(call, "start"), "start= goes with grammar=");
        return NULL;
    }
    if (!is_dict_of_rules(dict)) {
        call_expects(call, call_index(call, "grammar"), "a dict of 1 to 1,022 rules by name");
        return NULL;
    }
    size_t most = dict.list->len / 2 + COUNT_OF(built_in_rules);
    struct grammar_reader reader = {call->script, argument_place(call, "grammar"), dict.list,
                                    SCRIPT_NEW(call->script, struct grammar_rule, most)};
    struct grammar *grammar = NULL;
    if (read_rules(&reader,
                   has_start ? argument_bytes(call, "start", "") : dict.list->items[0].bytes)) {
        grammar = SCRIPT_NEW(call->script, struct grammar, 1);
        *grammar = (struct grammar){reader.rules, reader.mentioned.len};
    }
    VEC_FREE(&reader.mentioned);
    return grammar;
}
