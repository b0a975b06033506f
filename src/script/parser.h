/* What the two halves of the parser share. A rule returns NULL after reporting an error. */
#pragma once

#include "script/lexer.h"

struct parser {
    struct lexer in;
    size_t nesting;
    size_t functions; /* that are open */
    size_t loops;
};

/* A list of nodes that is being chained. Starts zeroed. */
struct chain {
    struct syntax *first, *last;
};

/* False if the node is NULL. */
bool chain_add(struct chain *chain, struct syntax *node);

/* Whether the token is this keyword or punctuation. */
bool parser_sees(const struct parser *p, const char *text);
bool parser_takes(struct parser *p, const char *text);
MUST_USE bool parser_needs(struct parser *p, const char *text);
struct syntax *parser_expected(struct parser *p, const char *what);

struct syntax *parser_node(struct parser *p, enum syntax_kind kind, struct source_location place,
                           struct syntax *a, struct syntax *b, struct syntax *c);
/* Calls a rule that may come back to itself without a bracket or an indentation between. */
struct syntax *parser_descend(struct parser *p, struct syntax *(*rule)(struct parser *p));
/* The operator of a token such as +=, if it is one. */
bool parser_takes_augmentation(struct parser *p, enum op *op);
/* Checks that the node can be assigned to. */
MUST_USE bool parser_binds(struct parser *p, const struct syntax *target);

struct syntax *parse_name(struct parser *p);
struct syntax *parse_expression(struct parser *p);
/* One expression, or several with commas as a list. */
struct syntax *parse_expressions(struct parser *p);
/* `x, y in items`, as a FOR without a body. */
struct syntax *parse_loop_head(struct parser *p, bool comprehension);
/* Up to `closing`, which it takes too, as a FUNCTION without a body. */
struct syntax *parse_parameters(struct parser *p, struct source_location place,
                                const char *closing);
