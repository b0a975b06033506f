#include "script/lexer.h"

#include <ctype.h>

static int peek(const struct lexer *lexer, size_t ahead) {
    return lexer->at + ahead < lexer->text.len ? lexer->text.data[lexer->at + ahead] : -1;
}

static struct source_location place_at(const struct lexer *lexer, size_t offset) {
    return (struct source_location){lexer->source, (uint32_t)offset};
}

static enum token_kind fail(struct lexer *lexer, size_t offset, const char *message) {
    script_fail(lexer->script, place_at(lexer, offset), "%s", message);
    return TOKEN_ERROR;
}

static bool is_line_end(int byte) {
    return byte == '\n' || byte == '\r';
}

static bool is_name_byte(int byte) {
    return byte == '_' || (byte > 0 && byte < 0x80 && isalnum(byte));
}

static void skip_line_end(struct lexer *lexer) {
    lexer->at += peek(lexer, 0) == '\r' && peek(lexer, 1) == '\n' ? 2 : 1;
}

static void skip_to_line_end(struct lexer *lexer) {
    while (peek(lexer, 0) >= 0 && !is_line_end(peek(lexer, 0)))
        lexer->at++;
}

/* Skips blanks and a comment, and returns the column that the blanks reach. */
static size_t skip_blanks(struct lexer *lexer) {
    size_t column = 0;
    for (;; lexer->at++) {
        int byte = peek(lexer, 0);
        if (byte == 0xc2 && peek(lexer, 1) == 0xa0) /* a no-break space, as pasted from a page */
            lexer->at++;
        else if (byte != ' ' && byte != '\t' && byte != '\f')
            break;
        column = byte == '\t' ? column + 8 - column % 8 : column + 1;
    }
    if (peek(lexer, 0) == '#')
        skip_to_line_end(lexer);
    return column;
}

/* Returns TOKEN_NEWLINE if the indentation is unchanged. */
static enum token_kind read_indentation(struct lexer *lexer) {
    size_t column;
    while (column = skip_blanks(lexer), is_line_end(peek(lexer, 0)))
        skip_line_end(lexer);
    lexer->ended = peek(lexer, 0) < 0;
    if (lexer->ended)
        column = 0;
    lexer->in_line = true;
    lexer->token.place = place_at(lexer, lexer->at);

    if (column > (lexer->indent_count ? lexer->indents[lexer->indent_count - 1] : 0)) {
        if (lexer->indent_count == SCRIPT_MAX_DEPTH)
            return fail(lexer, lexer->at, "this is nested deeper than the limit of 64");
        lexer->indents[lexer->indent_count++] = column;
        return TOKEN_INDENT;
    }
    while (lexer->indent_count && column < lexer->indents[lexer->indent_count - 1]) {
        lexer->indent_count--;
        lexer->dedents_due++;
    }
    if (column != (lexer->indent_count ? lexer->indents[lexer->indent_count - 1] : 0))
        return fail(lexer, lexer->at, "this indentation matches no line above it");
    return TOKEN_NEWLINE;
}

static enum token_kind read_string(struct lexer *lexer) {
    size_t opening = lexer->at;
    int quote = peek(lexer, 0);
    size_t quotes = peek(lexer, 1) == quote && peek(lexer, 2) == quote ? 3 : 1;
    size_t start = lexer->at += quotes;
    while (peek(lexer, 0) != quote || peek(lexer, quotes / 2) != quote ||
           peek(lexer, quotes - 1) != quote) {
        int byte = peek(lexer, 0);
        if (byte < 0 || (quotes == 1 && is_line_end(byte)))
            return fail(lexer, opening, "this string has no closing quote of the same kind");
        lexer->at++;
        if (byte == '\\' && peek(lexer, 0) >= 0)
            skip_line_end(lexer); /* or whatever other byte is escaped */
    }
    lexer->token.text = view_of(lexer->text.data + start, lexer->at - start);
    lexer->at += quotes;
    return TOKEN_STRING;
}

static enum token_kind read_name(struct lexer *lexer) {
    struct token *token = &lexer->token;
    size_t start = lexer->at;
    bool prefix = true;
    for (int byte; is_name_byte(byte = peek(lexer, 0)); lexer->at++) {
        prefix &= strchr("rbfu", tolower(byte)) && lexer->at - start < 2;
        token->raw |= tolower(byte) == 'r';
        token->binary |= tolower(byte) == 'b';
        token->formatted |= tolower(byte) == 'f';
    }
    if (prefix && (peek(lexer, 0) == '"' || peek(lexer, 0) == '\''))
        return read_string(lexer);
    token->text = view_of(lexer->text.data + start, lexer->at - start);
    return TOKEN_NAME;
}

static enum token_kind read_number(struct lexer *lexer) {
    size_t start = lexer->at, len = 0;
    int letter = peek(lexer, 0) == '0' && peek(lexer, 1) > 0 ? tolower(peek(lexer, 1)) : 0;
    unsigned base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    lexer->at += base == 10 ? 0 : 2;

    char digits[160];
    for (int byte; byte = peek(lexer, 0), len < sizeof digits - 1; lexer->at++) {
        bool exponent_sign = (byte == '-' || byte == '+') && len && tolower(digits[len - 1]) == 'e';
        if (!is_name_byte(byte) && !(base == 10 && (byte == '.' || exponent_sign)))
            break;
        if (byte != '_')
            digits[len++] = (char)byte;
    }
    digits[len] = '\0';

    struct value *number = &lexer->token.number;
    *number = value_int(0);
    if (integer_parse(view_of(digits, len), base, &number->number))
        return TOKEN_NUMBER;
    char *end;
    *number = (struct value){.kind = VALUE_FLOAT, .real = strtod(digits, &end)};
    if (base == 10 && !*end && strpbrk(digits, ".eE"))
        return TOKEN_NUMBER;
    return fail(lexer, start, "this number is malformed, or too large");
}

static enum token_kind read_punctuation(struct lexer *lexer) {
    int byte = peek(lexer, 0);
    if (byte == 0 || byte >= 0xfe)
        return fail(lexer, lexer->at, "this is binary or UTF-16; save the file as UTF-8");
    if (byte == '`' || (byte == 0xe2 && peek(lexer, 1) == 0x80))
        return fail(lexer, lexer->at, "unexpected character; write quotes as straight \" or '");
    if (!strchr("()[]{},:;.@=+-*/%&|^~<>!", byte))
        return fail(lexer, lexer->at, "unexpected character");

    size_t len = strchr("*/<>", byte) && peek(lexer, 1) == byte ? 2 : 1;
    if (strchr("=+-*/%&|^<>!", byte) && peek(lexer, len) == '=')
        len++;
    else if (byte == '-' && peek(lexer, 1) == '>')
        len = 2;
    if (strchr("([{", byte)) {
        if (lexer->bracket_count == SCRIPT_MAX_DEPTH)
            return fail(lexer, lexer->at, "this is nested deeper than the limit of 64");
        lexer->brackets[lexer->bracket_count++] = (uint32_t)lexer->at;
    } else if (strchr(")]}", byte) && lexer->bracket_count) {
        lexer->bracket_count--;
    }
    lexer->token.text = view_of(lexer->text.data + lexer->at, len);
    lexer->at += len;
    return TOKEN_PUNCTUATION;
}

static enum token_kind read_token(struct lexer *lexer) {
    enum token_kind change = lexer->in_line ? TOKEN_NEWLINE : read_indentation(lexer);
    if (change != TOKEN_NEWLINE)
        return change;
    if (lexer->dedents_due) {
        lexer->dedents_due--;
        return TOKEN_DEDENT;
    }
    for (skip_blanks(lexer);; skip_blanks(lexer)) {
        bool joined = peek(lexer, 0) == '\\' && is_line_end(peek(lexer, 1));
        if (!joined && !(lexer->bracket_count && is_line_end(peek(lexer, 0))))
            break;
        lexer->at += joined;
        skip_line_end(lexer);
        lexer->token.starts_line = true;
    }
    lexer->token.place = place_at(lexer, lexer->at);

    int byte = peek(lexer, 0);
    if (byte < 0 && (lexer->ended || lexer->bracket_count))
        return TOKEN_END;
    if (byte < 0 || is_line_end(byte)) {
        lexer->in_line = false;
        return TOKEN_NEWLINE;
    }
    if (byte == '"' || byte == '\'')
        return read_string(lexer);
    if (isdigit(byte) || (byte == '.' && isdigit(peek(lexer, 1))))
        return read_number(lexer);
    return is_name_byte(byte) ? read_name(lexer) : read_punctuation(lexer);
}

void lexer_advance(struct lexer *lexer) {
    lexer->token = (struct token){.place = place_at(lexer, lexer->at)};
    if (script_spend(lexer->script, lexer->token.place, 0))
        lexer->token.kind = read_token(lexer);
}

void lexer_recover(struct lexer *lexer) {
    size_t token_at = lexer->token.place.offset;
    bool resumes_here = lexer->bracket_count && lexer->token.starts_line &&
                        lexer->token.kind == TOKEN_NAME &&
                        is_line_end(lexer->text.data[token_at - 1]);
    if (resumes_here)
        lexer->at = token_at;
    while (!resumes_here && peek(lexer, 0) >= 0) {
        skip_to_line_end(lexer);
        lexer->at += peek(lexer, 0) >= 0;
        resumes_here = is_name_byte(peek(lexer, 0));
    }
    lexer->in_line = false;
    lexer->dedents_due = lexer->indent_count = lexer->bracket_count = 0;
    lexer_advance(lexer);
}

static void add_utf8(struct buf *out, uint32_t code) {
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    buf_add_byte(out, (uint8_t)((more ? 0xff80u >> more : 0) | code >> 6 * more));
    while (more--)
        buf_add_byte(out, 0x80 | (code >> 6 * more & 0x3f));
}

/* `rest` starts after the backslash. Returns how much of it the escape takes, or SIZE_MAX. */
static size_t add_escape(struct view rest, struct buf *out) {
    static const char letters[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"";
    uint8_t letter = rest.data[0];
    const char *simple = letter ? strchr(letters, letter) : NULL;
    if (simple) {
        buf_add_byte(out, (uint8_t)meanings[simple - letters]);
        return 1;
    }
    if (is_line_end(letter))
        return view_starts_with(rest, view_of_text("\r\n")) ? 2 : 1;

    integer code = 0;
    size_t len = 0;
    for (; len < MIN(rest.len, (size_t)3) && (rest.data[len] & ~7) == '0'; len++)
        code = code * 8 + (rest.data[len] & 7);
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (digits && (rest.len <= digits || !isxdigit(rest.data[1]) ||
                   !integer_parse(view_slice(rest, 1, digits), 16, &code) || code > 0x10ffff))
        return SIZE_MAX;
    if (digits > 2)
        add_utf8(out, (uint32_t)code);
    else /* as in Python, the backslash of an unknown escape stays */
        buf_add_byte(out, digits || len ? (uint8_t)code : '\\');
    return digits ? digits + 1 : len;
}

bool lexer_unescape(struct lexer *lexer, struct view part, bool raw, struct buf *out) {
    for (size_t i = 0; i < part.len; i++) {
        uint8_t byte = part.data[i];
        if (byte == '\r') { /* the file's line ends are no part of a string */
            i += i + 1 < part.len && part.data[i + 1] == '\n';
            byte = '\n';
        }
        if (byte != '\\' || raw || i + 1 == part.len) {
            buf_add_byte(out, byte);
            continue;
        }
        size_t taken = add_escape(view_slice(part, i + 1, SIZE_MAX), out);
        if (taken == SIZE_MAX) {
            fail(lexer, (size_t)(part.data + i - lexer->text.data),
                 "this escape lacks hexadecimal digits; write a byte as \\x0f");
            return false;
        }
        i += taken;
    }
    return true;
}
