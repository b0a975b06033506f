/* Statements. Python that a description has no use for is read all the same, so that a script may
 * hold functions that are never called. */
#include "base/text.h"
#include "script/parser.h"

static bool parse_line(struct parser *p, struct chain *statements);

static struct syntax *leaf(struct parser *p, enum syntax_kind kind, struct source_location place) {
    return parser_node(p, kind, place, NULL, NULL, NULL);
}

static bool sees_statement_end(const struct parser *p) {
    return p->in.token.kind == TOKEN_NEWLINE || parser_sees(p, ";");
}

static bool skip_statement(struct parser *p) {
    while (!sees_statement_end(p)) {
        if (p->in.token.kind <= TOKEN_END)
            return parser_expected(p, "the end of the line");
        lexer_advance(&p->in);
    }
    return true;
}

/* `a.b.c as d`, of which only the first and last names matter. */
static struct syntax *parse_imported(struct parser *p, struct source_location place) {
    struct syntax *name = parse_name(p), *bound = name;
    while (bound && parser_takes(p, "."))
        bound = parse_name(p) ? bound : NULL;
    if (bound && parser_takes(p, "as"))
        bound = parse_name(p);
    if (!bound || !parser_binds(p, bound))
        return NULL;
    struct syntax *node = parser_node(p, SYNTAX_IMPORT, place, bound, NULL, NULL);
    node->symbol = name->symbol;
    return node;
}

static struct syntax *parse_import(struct parser *p, struct source_location place) {
    struct chain names = {0};
    bool bracket = parser_takes(p, "(");
    do {
        if (!parser_takes(p, "*") && !parser_sees(p, ")") &&
            !chain_add(&names, parse_imported(p, place)))
            return NULL;
    } while (parser_takes(p, ","));
    if (bracket && !parser_needs(p, ")"))
        return NULL;
    return parser_node(p, SYNTAX_SUITE, place, names.first, NULL, NULL);
}

static struct syntax *parse_from(struct parser *p, struct source_location place) {
    while (!parser_sees(p, "import") && (parser_sees(p, ".") || p->in.token.kind == TOKEN_NAME))
        lexer_advance(&p->in);
    return parser_needs(p, "import") ? parse_import(p, place) : NULL;
}

static struct syntax *parse_global(struct parser *p, struct source_location place) {
    struct chain names = {0};
    do {
        if (!chain_add(&names, parse_name(p)))
            return NULL;
    } while (parser_takes(p, ","));
    return parser_node(p, SYNTAX_GLOBAL, place, names.first, NULL, NULL);
}

static struct syntax *misplaced(struct parser *p, struct source_location place, const char *where) {
    script_fail(p->in.script, place, "this belongs inside %s", where);
    return NULL;
}

static struct syntax *parse_return(struct parser *p, struct source_location place) {
    struct syntax *value = NULL;
    if (!p->functions)
        return misplaced(p, place, "a function");
    if (!sees_statement_end(p) && !(value = parse_expressions(p)))
        return NULL;
    return parser_node(p, SYNTAX_RETURN, place, value, NULL, NULL);
}

static struct syntax *parse_assert(struct parser *p, struct source_location place) {
    struct syntax *condition = parse_expression(p);
    if (!condition || !skip_statement(p))
        return NULL;
    return parser_node(p, SYNTAX_ASSERT, place, condition, NULL, NULL);
}

static struct syntax *parse_break(struct parser *p, struct source_location place) {
    return p->loops ? leaf(p, SYNTAX_BREAK, place) : misplaced(p, place, "a loop");
}

static struct syntax *parse_continue(struct parser *p, struct source_location place) {
    return p->loops ? leaf(p, SYNTAX_CONTINUE, place) : misplaced(p, place, "a loop");
}

static struct syntax *parse_pass(struct parser *p, struct source_location place) {
    return leaf(p, SYNTAX_SUITE, place);
}

static struct syntax *parse_assignment(struct parser *p) {
    struct syntax *value = parse_expressions(p);
    if (!value)
        return NULL;
    struct source_location place = value->place;
    enum op op;
    if (parser_takes_augmentation(p, &op)) {
        struct syntax *right = parser_binds(p, value) ? parse_expressions(p) : NULL;
        struct syntax *node = right ? parser_node(p, SYNTAX_AUGMENT, place, value, right, 0) : NULL;
        if (node)
            node->op = op;
        return node;
    }
    if (value->kind == SYNTAX_NAME && parser_takes(p, ":")) { /* an annotation */
        if (!parse_expression(p))
            return NULL;
        if (!parser_sees(p, "="))
            return leaf(p, SYNTAX_SUITE, place);
    }
    struct chain targets = {0};
    while (parser_takes(p, "="))
        if (!parser_binds(p, value) || !chain_add(&targets, value) ||
            !(value = parse_expressions(p)))
            return NULL;
    return targets.first ? parser_node(p, SYNTAX_ASSIGN, place, targets.first, value, NULL) : value;
}

struct statement_parser {
    const char *keyword;
    struct syntax *(*parse)(struct parser *p, struct source_location place); /* NULL to refuse it */
};

static struct syntax *parse_simple(struct parser *p) {
    static const struct statement_parser rules[] = {
        {"import", parse_import}, {"from", parse_from},
        {"global", parse_global}, {"return", parse_return},
        {"assert", parse_assert}, {"pass", parse_pass},
        {"break", parse_break},   {"continue", parse_continue},
        {"raise", NULL},          {"del", NULL},
        {"yield", NULL},          {"nonlocal", NULL},
    };
    struct token first = p->in.token;
    for (const struct statement_parser *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (!parser_takes(p, rule->keyword))
            continue;
        if (rule->parse)
            return rule->parse(p, first.place);
        struct syntax *node = leaf(p, SYNTAX_REFUSED, first.place);
        node->symbol = symbol_intern(p->in.script, first.text);
        return skip_statement(p) ? node : NULL;
    }
    return parse_assignment(p);
}

static bool parse_simple_line(struct parser *p, struct chain *statements) {
    do {
        if (!chain_add(statements, parse_simple(p)))
            return false;
    } while (parser_takes(p, ";") && p->in.token.kind != TOKEN_NEWLINE);
    if (p->in.token.kind != TOKEN_NEWLINE)
        return parser_expected(p, "the end of the line");
    lexer_advance(&p->in);
    return true;
}

/* A colon and the statements under it. */
static struct syntax *parse_body(struct parser *p) {
    struct chain statements = {0};
    if (!parser_needs(p, ":"))
        return NULL;
    if (p->in.token.kind != TOKEN_NEWLINE)
        return parse_simple_line(p, &statements) ? statements.first : NULL;
    lexer_advance(&p->in);
    if (p->in.token.kind != TOKEN_INDENT)
        return parser_expected(p, "an indented line");
    lexer_advance(&p->in);
    do {
        if (!parse_line(p, &statements))
            return NULL;
    } while (p->in.token.kind != TOKEN_DEDENT);
    lexer_advance(&p->in);
    return statements.first;
}

static struct syntax *parse_branches(struct parser *p) {
    struct syntax *condition = parse_expression(p), *otherwise = NULL;
    struct syntax *body = condition ? parse_body(p) : NULL;
    if (!body)
        return NULL;
    bool another = parser_takes(p, "elif");
    if ((another || parser_takes(p, "else")) &&
        !(otherwise = another ? parser_descend(p, parse_branches) : parse_body(p)))
        return NULL;
    return parser_node(p, SYNTAX_IF, condition->place, condition, body, otherwise);
}

static struct syntax *parse_if(struct parser *p, struct source_location place) {
    (void)place;
    return parse_branches(p);
}

static struct syntax *parse_loop_body(struct parser *p) {
    p->loops++;
    struct syntax *body = parse_body(p);
    p->loops--;
    return body;
}

static struct syntax *parse_while(struct parser *p, struct source_location place) {
    struct syntax *condition = parse_expression(p);
    struct syntax *body = condition ? parse_loop_body(p) : NULL;
    return body ? parser_node(p, SYNTAX_WHILE, place, condition, body, NULL) : NULL;
}

static struct syntax *parse_for(struct parser *p, struct source_location place) {
    struct syntax *head = parse_loop_head(p, false);
    struct syntax *body = head ? parse_loop_body(p) : NULL;
    return body ? parser_node(p, SYNTAX_FOR, place, head->a, head->b, body) : NULL;
}

static struct syntax *parse_with_items(struct parser *p) {
    struct syntax *object = parse_expression(p), *target = NULL;
    if (!object ||
        (parser_takes(p, "as") && !((target = parse_name(p)) && parser_binds(p, target))))
        return NULL;
    struct syntax *body =
        parser_takes(p, ",") ? parser_descend(p, parse_with_items) : parse_body(p);
    return body ? parser_node(p, SYNTAX_WITH, object->place, object, target, body) : NULL;
}

static struct syntax *parse_with(struct parser *p, struct source_location place) {
    (void)place;
    return parse_with_items(p);
}

static struct syntax *parse_def(struct parser *p, struct source_location place) {
    struct syntax *name = parse_name(p);
    if (!name || !parser_binds(p, name) || !parser_needs(p, "("))
        return NULL;
    struct syntax *head = parse_parameters(p, place, ")");
    if (!head || (parser_takes(p, "->") && !parse_expression(p)))
        return NULL;
    size_t loops = p->loops;
    p->loops = 0;
    p->functions++;
    struct syntax *body = parse_body(p);
    p->functions--;
    p->loops = loops;
    struct syntax *node = body ? parser_node(p, SYNTAX_FUNCTION, place, head->a, body, NULL) : NULL;
    if (!node)
        return NULL;
    node->symbol = name->symbol;
    return parser_node(p, SYNTAX_ASSIGN, place, name, node, NULL);
}

/* A class is as foreign as an import. */
static struct syntax *parse_class(struct parser *p, struct source_location place) {
    struct syntax *node = parse_imported(p, place);
    if (!node || (parser_sees(p, "(") && !parse_expression(p)) || !parse_body(p))
        return NULL;
    return node;
}

/* Nothing raises an exception, so the handlers are dropped. */
static struct syntax *parse_try(struct parser *p, struct source_location place) {
    struct syntax *parts[3] = {parse_body(p)};
    if (!parts[0])
        return NULL;
    while (parser_takes(p, "except")) {
        if ((!parser_sees(p, ":") && !parse_expression(p)) ||
            (parser_takes(p, "as") && !parse_name(p)) || !parse_body(p))
            return NULL;
    }
    if ((parser_takes(p, "else") && !(parts[1] = parse_body(p))) ||
        (parser_takes(p, "finally") && !(parts[2] = parse_body(p))))
        return NULL;
    return parser_node(p, SYNTAX_SUITE, place, parts[0], parts[1], parts[2]);
}

static struct syntax *parse_decorator(struct parser *p, struct source_location place) {
    struct chain dropped = {0};
    return parse_simple_line(p, &dropped) ? leaf(p, SYNTAX_SUITE, place) : NULL;
}

static bool parse_line(struct parser *p, struct chain *statements) {
    static const struct statement_parser rules[] = {
        {"if", parse_if},   {"while", parse_while}, {"for", parse_for}, {"with", parse_with},
        {"def", parse_def}, {"class", parse_class}, {"try", parse_try}, {"@", parse_decorator},
    };
    struct source_location place = p->in.token.place;
    for (const struct statement_parser *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (parser_takes(p, rule->keyword))
            return chain_add(statements, rule->parse(p, place));
    return parse_simple_line(p, statements);
}

struct syntax *syntax_parse(struct script *script, uint32_t source) {
    struct view text = script->sources.items[source].text;
    struct parser p = {.in = {.script = script, .source = source, .text = text}};
    p.in.at = text.len - text_skip_bom(text).len;
    lexer_advance(&p.in);

    struct chain statements = {0};
    while (p.in.token.kind != TOKEN_END && !script->exhausted)
        if (!parse_line(&p, &statements))
            lexer_recover(&p.in);
    return statements.first;
}
