#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *text) {
    size_t used = strlen(err->text);
    size_t length = strnlen(text, sizeof err->text - 1 - used);
    memcpy(err->text + used, text, length);
    err->text[used + length] = '\0';
}

bool error_set(struct error *err, enum error_kind kind, const char *format, ...) {
    struct error fresh = {.kind = kind}; /* an argument may point into err */
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, args);
    va_end(args);
    *err = fresh;
    return false;
}

bool error_prefix(struct error *err, const char *format, ...) {
    struct error whole = {.kind = err->kind};
    va_list args;
    va_start(args, format);
    vsnprintf(whole.text, sizeof whole.text, format, args);
    va_end(args);
    append(&whole, ": ");
    append(&whole, err->text);
    *err = whole;
    return false;
}

bool error_add(struct error *err, const char *format, ...) {
    char line[ERROR_MAX_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    append(err, "\n");
    append(err, line);
    return false;
}
