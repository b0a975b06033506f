#include "binary/demangle.h"

#include <stdlib.h>

/* libiberty's main header declares an xrealloc() that is not ours, and the demanglers need none of
 * it. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

/* The demanglers recurse, and take stack in proportion to a symbol's length. */
enum { MAX_SYMBOL = 2048 };

typedef int demangler(const char *, int, demangle_callbackref, void *);

static void append(const char *text, size_t len, void *out) {
    buf_add(out, view_of(text, len));
}

static bool convert(demangler *with, const char *symbol, int options, struct buf *out) {
    size_t before = out->len;
    bool ok = strlen(symbol) <= MAX_SYMBOL && with(symbol, options, append, out);
    if (!ok)
        out->len = before;
    return ok;
}

/* Rust's older symbols are valid C++ too, and have dots of their own. They end in a hash. */
static size_t length_of_rust(const char *symbol) {
    enum { HASH_DIGITS = 16 };
    for (const char *at = symbol; (at = strstr(at, "17h")); at++) {
        const char *digits = at + strlen("17h");
        if (strspn(digits, "0123456789abcdef") == HASH_DIGITS && digits[HASH_DIGITS] == 'E')
            return (size_t)(digits - symbol) + HASH_DIGITS + 1;
    }
    return 0;
}

bool demangle_is_rust(const char *symbol) {
    return strncmp(symbol, "_R", 2) == 0 || length_of_rust(symbol);
}

void demangle(const char *symbol, struct buf *out) {
    size_t len = length_of_rust(symbol);
    if (!len && *symbol)
        len = 1 + strcspn(symbol + 1, ".@");
    char *bare = view_to_text(view_of(symbol, len));
    if (!convert(rust_demangle_callback, bare, DMGL_NO_OPTS, out) &&
        !convert(cplus_demangle_v3_callback, bare, DMGL_NO_OPTS, out))
        buf_add_text(out, bare);
    free(bare);
}

bool demangle_signature(const char *symbol, struct buf *out) {
    return convert(cplus_demangle_v3_callback, symbol, DMGL_PARAMS, out);
}
