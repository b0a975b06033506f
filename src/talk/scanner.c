#include "talk/scanner.h"

#include "base/quantity.h"
#include "talk/syntax.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

bool scanner_fail(struct scanner *scanner, const char *format, ...) {
    enum { BEFORE = 60, SHOWN = 90 };
    char message[512];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    size_t column = MIN(scanner->token_at, (size_t)BEFORE);
    struct view part = view_slice(scanner->line, scanner->token_at - column, SHOWN);
    char shown[SHOWN + 1] = "";
    for (size_t i = 0; i < part.len; i++)
        shown[i] = isprint(part.data[i]) ? (char)part.data[i] : part.data[i] == '\t' ? ' ' : '?';
    return error_set(scanner->err, ERROR_INPUT, "%s:%zu:%zu: %s\n    %s\n    %*s^", scanner->path,
                     scanner->line_number, scanner->token_at + 1, message, shown, (int)column, "");
}

static int current(const struct scanner *scanner) {
    return scanner->at < scanner->line.len ? scanner->line.data[scanner->at] : -1;
}

int scanner_peek(struct scanner *scanner) {
    while (current(scanner) == ' ' || current(scanner) == '\t')
        scanner->at++;
    scanner->token_at = scanner->at;
    return current(scanner) == '#' ? -1 : current(scanner);
}

bool scanner_take(struct scanner *scanner, char byte) {
    if (current(scanner) != byte)
        return false;
    scanner->at++;
    return true;
}

static int take_hex_digit(struct scanner *scanner) {
    int byte = current(scanner);
    if (!isxdigit(byte))
        return -1;
    scanner->at++;
    return isdigit(byte) ? byte - '0' : tolower(byte) - 'a' + 10;
}

/* The byte that the text after a backslash stands for, or -1. */
static int take_escape(struct scanner *scanner) {
    static const char letters[] = "nrt\"'\\", meanings[] = "\n\r\t\"'\\";
    for (size_t i = 0; letters[i]; i++)
        if (scanner_take(scanner, letters[i]))
            return meanings[i];
    if (scanner_take(scanner, '0'))
        return isdigit(current(scanner)) ? -1 : 0; /* \012 is not octal here */
    if (!scanner_take(scanner, 'x'))
        return -1;
    int high = take_hex_digit(scanner);
    int low = take_hex_digit(scanner);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

/* Moves one byte, or one escape, to the token. */
static bool take_character(struct scanner *scanner) {
    size_t start = scanner->at++;
    int byte = scanner->line.data[start];
    if (byte == '\\' && (byte = take_escape(scanner)) < 0) {
        scanner->token_at = start;
        return scanner_fail(scanner, "unknown escape; write \\n, \\r, \\t, \\\", \\\\, or \\x and "
                                     "two hexadecimal digits");
    }
    buf_add_byte(&scanner->token, (uint8_t)byte);
    return true;
}

bool scanner_word(struct scanner *scanner, const char *what) {
    scanner_peek(scanner);
    scanner->token.len = 0;
    for (int byte;
         (byte = current(scanner)) == '\\' || (byte > 0 && is_word_byte((uint8_t)byte));) {
        if (scanner->token.len == TALK_MAX_NAME)
            return scanner_fail(scanner, "%s is longer than the limit of %d bytes", what,
                                TALK_MAX_NAME);
        if (!take_character(scanner))
            return false;
    }
    if (scanner->token.len == 0 || memchr(scanner->token.data, '\0', scanner->token.len))
        return scanner_fail(scanner, "expected %s", what);
    return true;
}

bool scanner_string(struct scanner *scanner, const char *what, size_t max_bytes) {
    scanner_peek(scanner);
    if (!scanner_take(scanner, '"'))
        return scanner_fail(scanner, "expected %s in straight double quotes", what);
    for (scanner->token.len = 0; !scanner_take(scanner, '"');) {
        if (current(scanner) < 0)
            return scanner_fail(scanner, "the string has no closing quote; write a line break "
                                         "inside it as \\n or \\r\\n");
        if (scanner->token.len == max_bytes)
            return scanner_fail(scanner, "%s is longer than the limit of %zu bytes", what,
                                max_bytes);
        if (!take_character(scanner))
            return false;
    }
    return true;
}

bool scanner_number(struct scanner *scanner, const char *what, uint64_t min, uint64_t max,
                    uint64_t *value) {
    scanner_peek(scanner);
    while (isdigit(current(scanner)))
        scanner->at++;
    struct view digits =
        view_slice(scanner->line, scanner->token_at, scanner->at - scanner->token_at);
    if (quantity_parse_number(digits, value) && *value >= min && *value <= max)
        return true;
    return scanner_fail(scanner, "expected %s from %" PRIu64 " to %" PRIu64, what, min, max);
}

bool scanner_token_is(const struct scanner *scanner, const char *word) {
    return view_equals(buf_view(&scanner->token), view_of_text(word));
}
