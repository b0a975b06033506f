/* Python's tokens, one at a time. */
#pragma once

#include "script/machine.h"

enum token_kind {
    TOKEN_ERROR, /* already reported */
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_NAME, /* keywords too */
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_PUNCTUATION,
};

struct token {
    enum token_kind kind;
    struct source_location place;
    struct view text;            /* of a string, what is between the quotes */
    struct value number;         /* TOKEN_NUMBER */
    bool raw, binary, formatted; /* a string's prefixes */
    bool starts_line;
};

struct lexer {
    struct script *script;
    uint32_t source;
    struct view text; /* from the start of the file */
    size_t at;
    struct token token;
    bool in_line; /* its indentation has been read */
    bool ended;   /* and nothing came after it */
    size_t dedents_due;
    size_t indent_count, bracket_count;
    size_t indents[SCRIPT_MAX_DEPTH];
    uint32_t brackets[SCRIPT_MAX_DEPTH]; /* where each open one is */
};

void lexer_advance(struct lexer *lexer);

/* After an error: goes on at the next line that is not indented. */
void lexer_recover(struct lexer *lexer);

/* Appends what a part of a string token stands for. */
MUST_USE bool lexer_unescape(struct lexer *lexer, struct view part, bool raw, struct buf *out);
