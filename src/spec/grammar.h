/* The language inside a string field, such as a script, a query or a pattern, as a context-free
 * grammar. A stored step keeps only the field's bytes, so a grammar can change freely.
 *
 * A phrase is a piece of text that one rule derives. Mutation works on phrases and never parses a
 * whole field, so it goes on working where the bytes around one are broken. */
#pragma once

#include "base/buf.h"
#include "base/map.h"

enum { GRAMMAR_MAX_RULES = 1024, GRAMMAR_MAX_DEPTH = 64 };

/* Some text, and then perhaps a rule. */
struct grammar_piece {
    struct view text;
    const struct grammar_rule *rule; /* or NULL */
};

struct production {
    const struct grammar_piece *pieces;
    size_t piece_count;
    unsigned depth; /* of its shallowest derivation */
};

enum grammar_rule_kind {
    RULE_PRODUCTIONS,
    RULE_INTEGER, /* <integer>: decimal, perhaps with a minus */
    RULE_BYTE,    /* <byte>: any one */
};

struct grammar_rule {
    enum grammar_rule_kind kind;
    const struct production *productions;
    size_t production_count;
    unsigned depth;      /* the least of its productions' */
    bool left_recursive; /* one of them starts with this rule */
};

/* The first rule is the start, and leads to all the others. */
struct grammar {
    const struct grammar_rule *rules;
    size_t rule_count;
};

/* Finds phrases in one text. Starts zeroed, and is reused to save allocating. */
struct phrase_finder {
    const struct grammar *grammar;
    struct view text;
    struct map known; /* by rule and offset: the phrase's length plus one, or 0 for none */
    unsigned depth;
};

void phrase_finder_begin(struct phrase_finder *finder, const struct grammar *grammar,
                         struct view text);
void phrase_finder_free(struct phrase_finder *finder);

/* The length of the rule's phrase at that offset, or 0. Each rule inside it takes as much as it can
 * and gives nothing back, and the work for one text is bounded, so a phrase may be missed. */
size_t phrase_len(struct phrase_finder *finder, const struct grammar_rule *rule, size_t offset);
