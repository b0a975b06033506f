/* Takes one line of a .talk file apart into words and strings. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct scanner {
    const char *path;
    size_t line_number;
    struct view line;
    size_t at;        /* the next byte of the line */
    size_t token_at;  /* where the latest token began */
    struct buf token; /* its bytes, with escapes decoded */
    struct error *err;
};

/* Reports an error at the latest token, with the line and a caret. Returns false. */
PRINTF(2, 3) bool scanner_fail(struct scanner *scanner, const char *format, ...);

/* Skips blanks to the next token and gives its first byte; -1 at a comment or the line's end. */
int scanner_peek(struct scanner *scanner);

/* Takes the next byte if it is this one. */
MUST_USE bool scanner_take(struct scanner *scanner, char byte);

/* Each leaves what it read in `token`. `what` names it for an error. */
MUST_USE bool scanner_word(struct scanner *scanner, const char *what);
MUST_USE bool scanner_string(struct scanner *scanner, const char *what, size_t max_bytes);

/* Reads decimal digits. */
MUST_USE bool scanner_number(struct scanner *scanner, const char *what, uint64_t min, uint64_t max,
                             uint64_t *value);

bool scanner_token_is(const struct scanner *scanner, const char *word);
