/* A packrat parser that takes the longest alternative. */
#include "spec/grammar.h"

#include <ctype.h>

enum { MAX_KNOWN = 4096, MAX_NESTING = 256, MAX_GROWTH = 64, MAX_DIGITS = 24 };

#define NO_MATCH SIZE_MAX

void phrase_finder_begin(struct phrase_finder *finder, const struct grammar *grammar,
                         struct view text) {
    finder->grammar = grammar;
    finder->text = text;
    map_clear(&finder->known);
}

void phrase_finder_free(struct phrase_finder *finder) {
    map_free(&finder->known);
}

static size_t match_integer(struct view text) {
    size_t sign = text.len && text.data[0] == '-', len = sign;
    while (len < MIN(text.len, (size_t)MAX_DIGITS) && isdigit(text.data[len]))
        len++;
    return len > sign ? len : NO_MATCH;
}

static size_t match_rule(struct phrase_finder *finder, const struct grammar_rule *rule,
                         size_t offset);

static size_t match_production(struct phrase_finder *finder, const struct production *production,
                               size_t offset) {
    size_t at = offset;
    for (size_t i = 0; i < production->piece_count; i++) {
        const struct grammar_piece *piece = &production->pieces[i];
        if (!view_starts_with(view_slice(finder->text, at, SIZE_MAX), piece->text))
            return NO_MATCH;
        at += piece->text.len;
        size_t len = piece->rule ? match_rule(finder, piece->rule, at) : 0;
        if (len == NO_MATCH)
            return NO_MATCH;
        at += len;
    }
    return at - offset;
}

/* Records the longest match of any production. False if that is no longer than the one before. */
static bool lengthen(struct phrase_finder *finder, const struct grammar_rule *rule, size_t offset,
                     uint64_t key) {
    size_t longest = 0; /* plus one, which makes NO_MATCH 0 */
    for (size_t i = 0; i < rule->production_count; i++)
        longest = MAX(longest, match_production(finder, &rule->productions[i], offset) + 1);
    uint32_t *known = map_find(&finder->known, key);
    if (longest <= *known)
        return false;
    *known = (uint32_t)longest;
    return true;
}

/* A rule that starts with itself first finds no match there, and then its own last one. */
static size_t match_rule(struct phrase_finder *finder, const struct grammar_rule *rule,
                         size_t offset) {
    if (rule->kind == RULE_INTEGER)
        return match_integer(view_slice(finder->text, offset, SIZE_MAX));
    if (rule->kind == RULE_BYTE)
        return offset < finder->text.len ? 1 : NO_MATCH;
    uint64_t key = offset * GRAMMAR_MAX_RULES + (size_t)(rule - finder->grammar->rules);
    if (finder->known.len < MAX_KNOWN && finder->depth < MAX_NESTING &&
        map_add(&finder->known, key, 0)) {
        finder->depth++;
        size_t passes = rule->left_recursive ? MAX_GROWTH : 1;
        while (passes > 0 && lengthen(finder, rule, offset, key))
            passes--;
        finder->depth--;
    }
    const uint32_t *known = map_find(&finder->known, key);
    return known && *known ? *known - 1 : NO_MATCH;
}

size_t phrase_len(struct phrase_finder *finder, const struct grammar_rule *rule, size_t offset) {
    size_t len = match_rule(finder, rule, offset);
    return len == NO_MATCH ? 0 : len;
}
