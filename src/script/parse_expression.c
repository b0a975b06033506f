/* Expressions, with a function for each rule of the grammar. */
#include "script/parser.h"

enum { MAX_HEIGHT = 512 };

enum precedence { OR = 1, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, TERM, SIGN };

static const struct infix {
    const char *text;
    enum op op;
    enum precedence precedence;
} infixes[] = {
    {"or", OP_OR, OR},
    {"and", OP_AND, AND},
    {"==", OP_EQUAL, COMPARISON},
    {"is", OP_EQUAL, COMPARISON},
    {"!=", OP_UNEQUAL, COMPARISON},
    {"<", OP_LESS, COMPARISON},
    {"<=", OP_LESS_EQUAL, COMPARISON},
    {">", OP_GREATER, COMPARISON},
    {">=", OP_GREATER_EQUAL, COMPARISON},
    {"in", OP_IN, COMPARISON},
    {"not", OP_NOT_IN, COMPARISON},
    {"|", OP_BIT_OR, BIT_OR},
    {"^", OP_BIT_XOR, BIT_XOR},
    {"&", OP_BIT_AND, BIT_AND},
    {"<<", OP_SHIFT_LEFT, SHIFT},
    {">>", OP_SHIFT_RIGHT, SHIFT},
    {"+", OP_ADD, SUM},
    {"-", OP_SUBTRACT, SUM},
    {"*", OP_MULTIPLY, TERM},
    {"/", OP_DIVIDE, TERM},
    {"//", OP_FLOOR_DIVIDE, TERM},
    {"%", OP_MODULO, TERM},
};

static struct syntax *parse_binary(struct parser *p, enum precedence lowest);

bool chain_add(struct chain *chain, struct syntax *node) {
    if (!node)
        return false;
    *(chain->last ? &chain->last->next : &chain->first) = node;
    chain->last = node;
    return true;
}

bool parser_sees(const struct parser *p, const char *text) {
    const struct token *token = &p->in.token;
    return (token->kind == TOKEN_NAME || token->kind == TOKEN_PUNCTUATION) &&
           token->text.data[0] == (uint8_t)text[0] && view_equals(token->text, view_of_text(text));
}

bool parser_takes(struct parser *p, const char *text) {
    if (!parser_sees(p, text))
        return false;
    lexer_advance(&p->in);
    return true;
}

struct syntax *parser_expected(struct parser *p, const char *what) {
    const struct lexer *in = &p->in;
    if (in->token.kind == TOKEN_ERROR)
        return NULL;
    if (in->bracket_count && (in->token.starts_line || in->token.kind == TOKEN_END)) {
        uint32_t opening = in->brackets[in->bracket_count - 1];
        script_fail(in->script, (struct source_location){in->source, opening},
                    "this '%c' is never closed, or a comma is missing after it",
                    in->text.data[opening]);
    } else if (in->token.kind == TOKEN_INDENT) {
        script_fail(in->script, in->token.place, "unexpected indentation");
    } else {
        script_fail(in->script, in->token.place, "expected %s", what);
    }
    return NULL;
}

bool parser_needs(struct parser *p, const char *text) {
    if (parser_takes(p, text))
        return true;
    char *what = xprintf(strchr(")]}", text[0]) ? "',' or '%s'" : "'%s'", text);
    parser_expected(p, what);
    free(what);
    return false;
}

static struct syntax *too_involved(struct parser *p, struct source_location place) {
    script_fail(p->in.script, place, "more than the limit of %d operations in a row; split them up",
                MAX_HEIGHT);
    return NULL;
}

struct syntax *parser_node(struct parser *p, enum syntax_kind kind, struct source_location place,
                           struct syntax *a, struct syntax *b, struct syntax *c) {
    struct syntax *node = SCRIPT_NEW(p->in.script, struct syntax, 1);
    *node = (struct syntax){.kind = kind, .place = place, .a = a, .b = b, .c = c};
    const struct syntax *lists[] = {a, b, c};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct syntax *child = lists[i]; child; child = child->next)
            node->height = (uint16_t)MAX(+node->height, child->height + 1);
    return node->height <= MAX_HEIGHT ? node : too_involved(p, place);
}

struct syntax *parser_descend(struct parser *p, struct syntax *(*rule)(struct parser *p)) {
    if (p->nesting == MAX_HEIGHT)
        return too_involved(p, p->in.token.place);
    p->nesting++;
    struct syntax *node = rule(p);
    p->nesting--;
    return node;
}

bool parser_takes_augmentation(struct parser *p, enum op *op) {
    struct view text = p->in.token.text;
    if (p->in.token.kind != TOKEN_PUNCTUATION || text.data[text.len - 1] != '=')
        return false;
    for (const struct infix *infix = infixes; infix < infixes + COUNT_OF(infixes); infix++) {
        if (infix->precedence > COMPARISON &&
            view_equals(view_slice(text, 0, text.len - 1), view_of_text(infix->text))) {
            *op = infix->op;
            lexer_advance(&p->in);
            return true;
        }
    }
    return false;
}

bool parser_binds(struct parser *p, const struct syntax *target) {
    if (target->kind == SYNTAX_NAME)
        target->symbol->local |= p->functions > 0;
    else if (target->kind == SYNTAX_LIST)
        for (const struct syntax *item = target->a; item; item = item->next) {
            if (!parser_binds(p, item))
                return false;
        }
    else if (target->kind != SYNTAX_ATTRIBUTE && target->kind != SYNTAX_INDEX)
        return script_fail(p->in.script, target->place, "this cannot be assigned to");
    return true;
}

static struct syntax *operation(struct parser *p, enum op op, struct source_location place,
                                struct syntax *left, struct syntax *right) {
    if (!left || !right)
        return NULL;
    struct syntax *node = parser_node(p, SYNTAX_BINARY, place, left, right, NULL);
    if (node)
        node->op = op;
    return node;
}

/* A node with one child, which may be NULL after an error. */
static struct syntax *wrap(struct parser *p, enum syntax_kind kind, enum op op,
                           struct source_location place, struct syntax *child) {
    struct syntax *node = child ? parser_node(p, kind, place, child, NULL, NULL) : NULL;
    if (node)
        node->op = op;
    return node;
}

static struct syntax *constant(struct parser *p, struct source_location place, struct value value) {
    struct value *kept = SCRIPT_NEW(p->in.script, struct value, 1);
    *kept = value;
    struct syntax *node = parser_node(p, SYNTAX_CONSTANT, place, NULL, NULL, NULL);
    node->constant = kept;
    return node;
}

static bool sees_keyword(const struct parser *p) {
    static const char *const keywords[] = {
        "and", "as",     "class", "def", "elif", "else",   "for",    "if",    "in",   "import",
        "is",  "lambda", "not",   "or",  "try",  "return", "except", "while", "with", "from"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (parser_sees(p, keywords[i]))
            return true;
    return false;
}

struct syntax *parse_name(struct parser *p) {
    if (p->in.token.kind != TOKEN_NAME || sees_keyword(p))
        return parser_expected(p, "a name");
    struct syntax *node = parser_node(p, SYNTAX_NAME, p->in.token.place, NULL, NULL, NULL);
    node->symbol = symbol_intern(p->in.script, p->in.token.text);
    lexer_advance(&p->in);
    return node;
}

/* The inside of an f-string's braces. `rest` starts after the opening one, and moves on. */
static struct syntax *parse_replacement(struct parser *p, struct view *rest) {
    size_t start = (size_t)(rest->data - p->in.text.data);
    struct parser inner = {.nesting = p->nesting, .functions = p->functions};
    inner.in = (struct lexer){.script = p->in.script,
                              .source = p->in.source,
                              .text = view_of(p->in.text.data, start + rest->len),
                              .at = start,
                              .in_line = true};
    lexer_advance(&inner.in);
    struct syntax *value = parse_expression(&inner);
    if (!value)
        return NULL;
    struct view tail = view_slice(inner.in.text, inner.in.token.place.offset, SIZE_MAX);
    size_t end = view_find(tail, view_of_text("}"));
    if (end == SIZE_MAX || !strchr(":!}", tail.data[0]))
        return parser_expected(&inner, "'}'");
    *rest = view_slice(tail, end + 1, SIZE_MAX);
    struct syntax *node = wrap(p, SYNTAX_FORMAT, 0, value->place, value);
    struct view format = tail.data[0] == ':' ? view_slice(tail, 1, end - 1) : view_of(NULL, 0);
    if (node)
        node->constant = constant(p, value->place, value_text(format))->constant;
    return node;
}

/* Adds the bytes that were gathered to the string so far. */
static struct syntax *join_literal(struct parser *p, struct syntax *string, struct buf *bytes,
                                   const struct token *first) {
    struct value value = value_bytes(script_keep(p->in.script, buf_view(bytes)));
    value.text = !first->binary;
    bytes->len = 0;
    struct syntax *literal = constant(p, first->place, value);
    return string ? operation(p, OP_ADD, first->place, string, literal) : literal;
}

/* Strings that stand side by side are one. */
static struct syntax *parse_strings(struct parser *p) {
    const struct token first = p->in.token, *token = &p->in.token;
    struct syntax *string = NULL;
    struct buf bytes = {0};
    bool ok = true;
    while (ok && token->kind == TOKEN_STRING) {
        for (struct view rest = token->text; ok && rest.len;) {
            size_t len = token->formatted ? 0 : rest.len;
            while (len < rest.len && rest.data[len] != '{' && rest.data[len] != '}')
                len++;
            bool doubled = len + 1 < rest.len && rest.data[len + 1] == rest.data[len];
            bool opens = len + 1 < rest.len && !doubled && rest.data[len] == '{';
            ok = lexer_unescape(&p->in, view_slice(rest, 0, len + !opens), token->raw, &bytes);
            rest = view_slice(rest, len + 1 + doubled, SIZE_MAX);
            if (ok && opens) {
                string = join_literal(p, string, &bytes, &first);
                string = operation(p, OP_ADD, first.place, string, parse_replacement(p, &rest));
                ok = string != NULL;
            }
        }
        if (ok)
            lexer_advance(&p->in);
    }
    string = ok ? join_literal(p, string, &bytes, &first) : NULL;
    buf_free(&bytes);
    return string;
}

static bool sees_end_of_items(const struct parser *p) {
    if (p->in.token.kind == TOKEN_PUNCTUATION)
        return !strchr("([{-+~*", p->in.token.text.data[0]);
    return p->in.token.kind < TOKEN_NAME || parser_sees(p, "in");
}

static struct syntax *parse_item(struct parser *p) {
    struct source_location place = p->in.token.place;
    bool dict = parser_takes(p, "**");
    if (dict || parser_takes(p, "*"))
        return wrap(p, SYNTAX_STAR, dict ? OP_POWER : OP_MULTIPLY, place, parse_expression(p));
    return parse_expression(p);
}

static struct syntax *parse_target(struct parser *p) {
    return parse_binary(p, BIT_OR);
}

/* The rest of a list whose first item has been read. */
static struct syntax *parse_more(struct parser *p, struct syntax *first,
                                 struct syntax *(*rule)(struct parser *p)) {
    struct chain items = {first, first};
    while (parser_takes(p, ",") && !sees_end_of_items(p))
        if (!chain_add(&items, rule(p)))
            return NULL;
    return wrap(p, SYNTAX_LIST, 0, first->place, first);
}

struct syntax *parse_expressions(struct parser *p) {
    struct syntax *first = parse_item(p);
    return first && parser_sees(p, ",") ? parse_more(p, first, parse_item) : first;
}

struct syntax *parse_loop_head(struct parser *p, bool comprehension) {
    struct syntax *target = parse_target(p);
    if (target && parser_sees(p, ","))
        target = parse_more(p, target, parse_target);
    if (!target || !parser_binds(p, target) || !parser_needs(p, "in"))
        return NULL;
    /* In a comprehension, an `if` or a comma is no part of the items. */
    struct syntax *items = comprehension ? parse_binary(p, OR) : parse_expressions(p);
    return items ? parser_node(p, SYNTAX_FOR, target->place, target, items, NULL) : NULL;
}

/* The `for` and `if` clauses after an item become the statements that collect it. */
static struct syntax *parse_clauses(struct parser *p, struct syntax *item, size_t depth) {
    if (depth == SCRIPT_MAX_DEPTH)
        return too_involved(p, item->place);
    bool loop = parser_takes(p, "for");
    if (!loop && !parser_takes(p, "if"))
        return wrap(p, SYNTAX_COLLECT, 0, item->place, item);
    p->functions++; /* its variables are its own */
    struct syntax *head = loop ? parse_loop_head(p, true) : parse_binary(p, OR);
    p->functions--;
    struct syntax *body = head ? parse_clauses(p, item, depth + 1) : NULL;
    if (!body)
        return NULL;
    return loop ? parser_node(p, SYNTAX_FOR, head->place, head->a, head->b, body)
                : parser_node(p, SYNTAX_IF, head->place, head, body, NULL);
}

static struct syntax *parse_comprehension(struct parser *p, struct syntax *item) {
    return wrap(p, SYNTAX_COMPREHENSION, 0, item->place, parse_clauses(p, item, 0));
}

static struct syntax *parse_dict(struct parser *p, struct syntax *key) {
    struct chain items = {key, key};
    while (parser_needs(p, ":") && chain_add(&items, parse_expression(p))) {
        if (!parser_takes(p, ",") || parser_sees(p, "}"))
            return wrap(p, SYNTAX_DICT, 0, key->place, key);
        if (!chain_add(&items, parse_expression(p)))
            break;
    }
    return NULL;
}

static struct syntax *parse_brackets(struct parser *p, struct source_location place,
                                     const char *closing) {
    bool braces = *closing == '}';
    if (parser_takes(p, closing))
        return parser_node(p, braces ? SYNTAX_DICT : SYNTAX_LIST, place, NULL, NULL, NULL);
    struct syntax *node = parse_item(p);
    if (!node)
        return NULL;
    if (braces && parser_sees(p, ":"))
        node = parse_dict(p, node);
    else if (parser_sees(p, "for"))
        node = parse_comprehension(p, node);
    else if (*closing != ')' || parser_sees(p, ","))
        node = parse_more(p, node, parse_item);
    return node && parser_needs(p, closing) ? node : NULL;
}

static struct syntax *parse_atom(struct parser *p) {
    struct token token = p->in.token;
    if (token.kind == TOKEN_STRING)
        return parse_strings(p);
    if (token.kind == TOKEN_NUMBER) {
        lexer_advance(&p->in);
        return constant(p, token.place, token.number);
    }
    if (parser_takes(p, "("))
        return parse_brackets(p, token.place, ")");
    if (parser_takes(p, "["))
        return parse_brackets(p, token.place, "]");
    if (parser_takes(p, "{"))
        return parse_brackets(p, token.place, "}");
    if (parser_takes(p, "None"))
        return constant(p, token.place, value_none());
    if (parser_takes(p, "True") || parser_takes(p, "False"))
        return constant(p, token.place, value_bool(token.text.data[0] == 'T'));
    if (token.kind != TOKEN_NAME || sees_keyword(p))
        return parser_expected(p, "a value");
    return parse_name(p);
}

static struct syntax *parse_argument(struct parser *p) {
    struct syntax *node = parse_item(p);
    if (node && parser_sees(p, "for"))
        return parse_comprehension(p, node);
    if (!node || node->kind != SYNTAX_NAME || !parser_takes(p, "="))
        return node;
    struct syntax *keyword = wrap(p, SYNTAX_KEYWORD, 0, node->place, parse_expression(p));
    if (keyword)
        keyword->symbol = node->symbol;
    return keyword;
}

static struct syntax *parse_call(struct parser *p, struct syntax *function) {
    struct chain arguments = {0};
    do {
        if (!parser_sees(p, ")") && !chain_add(&arguments, parse_argument(p)))
            return NULL;
    } while (parser_takes(p, ","));
    if (!parser_needs(p, ")"))
        return NULL;
    return parser_node(p, SYNTAX_CALL, function->place, function, arguments.first, NULL);
}

static struct syntax *parse_index(struct parser *p, struct syntax *object) {
    struct source_location place = p->in.token.place;
    struct syntax *bounds[3] = {0};
    size_t count = 0;
    do {
        if (!parser_sees(p, ":") && !(count && parser_sees(p, "]")) &&
            !(bounds[count] = parse_expressions(p)))
            return NULL;
    } while (++count < COUNT_OF(bounds) && parser_takes(p, ":"));
    struct syntax *index =
        count > 1 ? parser_node(p, SYNTAX_SLICE, place, bounds[0], bounds[1], bounds[2])
                  : bounds[0];
    if (!index || !parser_needs(p, "]"))
        return NULL;
    return parser_node(p, SYNTAX_INDEX, object->place, object, index, NULL);
}

static struct syntax *parse_attribute(struct parser *p, struct syntax *object) {
    struct syntax *name = parse_name(p);
    struct syntax *node = name ? wrap(p, SYNTAX_ATTRIBUTE, 0, name->place, object) : NULL;
    if (node)
        node->symbol = name->symbol;
    return node;
}

static struct syntax *parse_signed(struct parser *p) {
    struct source_location place = p->in.token.place;
    if (parser_takes(p, "-"))
        return wrap(p, SYNTAX_UNARY, OP_SUBTRACT, place, parser_descend(p, parse_signed));
    if (parser_takes(p, "~"))
        return wrap(p, SYNTAX_UNARY, OP_INVERT, place, parser_descend(p, parse_signed));
    if (parser_takes(p, "+"))
        return parser_descend(p, parse_signed);

    struct syntax *node = parse_atom(p);
    while (node) {
        place = p->in.token.place;
        if (parser_takes(p, "("))
            node = parse_call(p, node);
        else if (parser_takes(p, "["))
            node = parse_index(p, node);
        else if (parser_takes(p, "."))
            node = parse_attribute(p, node);
        else if (parser_takes(p, "**"))
            return operation(p, OP_POWER, place, node, parser_descend(p, parse_signed));
        else
            break;
    }
    return node;
}

static struct syntax *parse_negated(struct parser *p) {
    return parse_binary(p, NOT);
}

static const struct infix *sees_infix(const struct parser *p, enum precedence lowest) {
    for (const struct infix *infix = infixes; infix < infixes + COUNT_OF(infixes); infix++)
        if (infix->precedence >= lowest && parser_sees(p, infix->text))
            return infix;
    return NULL;
}

static struct syntax *parse_binary(struct parser *p, enum precedence lowest) {
    struct source_location place = p->in.token.place;
    struct syntax *left =
        lowest <= NOT && parser_takes(p, "not")
            ? wrap(p, SYNTAX_UNARY, OP_NOT, place, parser_descend(p, parse_negated))
            : parse_signed(p);
    struct syntax *compared = NULL; /* a < b < c is a < b and b < c */
    for (const struct infix *infix; left && (infix = sees_infix(p, lowest));) {
        enum op op = infix->op;
        place = p->in.token.place;
        lexer_advance(&p->in);
        if (op == OP_NOT_IN && !parser_needs(p, "in"))
            return NULL;
        if (strcmp(infix->text, "is") == 0 && parser_takes(p, "not"))
            op = OP_UNEQUAL;
        struct syntax *right = parse_binary(p, infix->precedence + 1);
        if (compared && infix->precedence == COMPARISON)
            left = operation(p, OP_AND, place, left, operation(p, op, place, compared, right));
        else
            left = operation(p, op, place, left, right);
        compared = infix->precedence == COMPARISON ? right : NULL;
    }
    return left;
}

struct syntax *parse_parameters(struct parser *p, struct source_location place,
                                const char *closing) {
    struct chain parameters = {0};
    do {
        bool dict = parser_takes(p, "**"), list = !dict && parser_takes(p, "*");
        if (parser_sees(p, closing) || parser_sees(p, ","))
            continue;
        struct syntax *name = parse_name(p), *fallback = NULL;
        if (!name || (*closing == ')' && parser_takes(p, ":") && !parse_expression(p)))
            return NULL;
        if (parser_takes(p, "=") && !(fallback = parse_expression(p)))
            return NULL;
        struct syntax *parameter =
            parser_node(p, SYNTAX_KEYWORD, name->place, fallback, NULL, NULL);
        if (!chain_add(&parameters, parameter))
            return NULL;
        parameter->op = dict ? OP_POWER : list ? OP_MULTIPLY : OP_EQUAL;
        parameter->symbol = name->symbol;
        parameter->symbol->local = true;
    } while (parser_takes(p, ","));
    if (!parser_needs(p, closing))
        return NULL;
    return parser_node(p, SYNTAX_FUNCTION, place, parameters.first, NULL, NULL);
}

static struct syntax *parse_lambda(struct parser *p, struct source_location place) {
    struct syntax *head = parse_parameters(p, place, ":");
    struct syntax *body = head ? wrap(p, SYNTAX_RETURN, 0, place, parse_expression(p)) : NULL;
    return body ? parser_node(p, SYNTAX_FUNCTION, place, head->a, body, NULL) : NULL;
}

static struct syntax *parse_conditional(struct parser *p) {
    struct source_location place = p->in.token.place;
    if (parser_takes(p, "lambda"))
        return parse_lambda(p, place);
    struct syntax *then = parse_binary(p, OR);
    if (!then || !parser_takes(p, "if"))
        return then;
    struct syntax *condition = parse_binary(p, OR);
    struct syntax *otherwise = condition && parser_needs(p, "else") ? parse_expression(p) : NULL;
    return otherwise ? parser_node(p, SYNTAX_CONDITIONAL, place, condition, then, otherwise) : NULL;
}

struct syntax *parse_expression(struct parser *p) {
    return parser_descend(p, parse_conditional);
}
