#include "base/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void require_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "backtalk: internal error at %s:%d: %s\nPlease report this as a bug.\n", file,
            line, condition);
    abort();
}

static void *allocated(void *memory) {
    if (!memory) {
        fputs("backtalk: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size) {
    return allocated(calloc(count ? count : 1, size));
}

void *xrealloc(void *old, size_t count, size_t size) {
    return allocated(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text) {
    return allocated(strdup(text));
}

char *xprintf(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = NULL;
    int length = vasprintf(&text, format, args);
    va_end(args);
    return allocated(length < 0 ? NULL : text);
}
