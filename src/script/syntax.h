/* The tree that the parser builds. */
#pragma once

#include "script/script.h"

/* A name, kept once for each file, with the global that it is bound to. */
struct symbol {
    const char *text;
    struct value global;
    struct value predefined; /* the builtin or constant, once `looked_up` */
    bool looked_up;
    bool local; /* some function has a parameter or variable of this name */
};

enum op {
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_FLOOR_DIVIDE,
    OP_MODULO,
    OP_POWER,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_BIT_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_IN,
    OP_NOT_IN,
    OP_AND,
    OP_OR,
    OP_NOT,
    OP_INVERT,
};

/* The comments give a, b and c. Lists of nodes are chained by `next`. */
enum syntax_kind {
    SYNTAX_CONSTANT,
    SYNTAX_NAME,
    SYNTAX_LIST,          /* items */
    SYNTAX_DICT,          /* keys and values in turn */
    SYNTAX_COMPREHENSION, /* a FOR whose innermost body is a COLLECT */
    SYNTAX_COLLECT,       /* item */
    SYNTAX_UNARY,         /* operand */
    SYNTAX_BINARY,        /* left, right */
    SYNTAX_CONDITIONAL,   /* condition, then, else */
    SYNTAX_ATTRIBUTE,     /* object; the symbol */
    SYNTAX_INDEX,         /* object, index */
    SYNTAX_SLICE,         /* from, to, step, as an index; each may be NULL */
    SYNTAX_CALL,          /* function, arguments */
    SYNTAX_KEYWORD,       /* value; the symbol. Also a parameter, and its default or NULL */
    SYNTAX_STAR,          /* the list or, with OP_POWER, the dict that is spread */
    SYNTAX_FORMAT,        /* value; the constant is the format */
    SYNTAX_FUNCTION,      /* parameters, body; the symbol is NULL for a lambda */

    SYNTAX_ASSIGN,  /* targets, value */
    SYNTAX_AUGMENT, /* target, value */
    SYNTAX_IF,      /* condition, body, else */
    SYNTAX_WHILE,   /* condition, body */
    SYNTAX_FOR,     /* target, items, body */
    SYNTAX_WITH,    /* object, target or NULL, body */
    SYNTAX_SUITE,   /* three bodies, each of which may be NULL */
    SYNTAX_RETURN,  /* value or NULL */
    SYNTAX_ASSERT,  /* condition */
    SYNTAX_BREAK,
    SYNTAX_CONTINUE,
    SYNTAX_IMPORT,  /* the NAME that is bound; the symbol is the name in its package */
    SYNTAX_GLOBAL,  /* names */
    SYNTAX_REFUSED, /* Python that is not carried out; the symbol is its keyword */
};

struct syntax {
    enum syntax_kind kind : 8;
    enum op op : 8;
    uint16_t height;
    struct source_location place;
    struct syntax *a, *b, *c;
    struct syntax *next;
    union {
        struct symbol *symbol;
        const struct value *constant;
    };
};

/* The statements of a file. Errors are reported to the script. */
struct syntax *syntax_parse(struct script *script, uint32_t source);
