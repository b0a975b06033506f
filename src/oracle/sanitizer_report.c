#include "oracle/sanitizer_report.h"

#include "base/quantity.h"
#include "base/text.h"

#include <ctype.h>

struct phrase {
    const char *text;
    const char *kind;
};

/* gcc's UBSan names no check, so the message has to tell. The names are clang's. */
static const struct phrase undefined[] = {
    {"signed integer overflow", "signed-integer-overflow"},
    {"negation of", "signed-integer-overflow"},
    {"division of", "signed-integer-overflow"},
    {"division by zero", "integer-divide-by-zero"},
    {"shift exponent", "invalid-shift-exponent"},
    {"left shift of", "invalid-shift-base"},
    {"out of bounds for type", "out-of-bounds-index"},
    {"misaligned address", "misaligned-pointer-use"},
    {"insufficient space", "insufficient-object-size"},
    {"null pointer passed as argument", "invalid-null-argument"},
    {"null pointer returned", "invalid-null-return"},
    {"offset to null pointer", "pointer-overflow"},
    {"applying non-zero offset", "pointer-overflow"},
    {"null pointer", "null-pointer-use"},
    {"overflowed to", "pointer-overflow"},
    {"not a valid value for type", "invalid-value-load"},
    {"outside the range of representable", "float-cast-overflow"},
    {"variable length array", "non-positive-vla-index"},
    {"unreachable program point", "unreachable-call"},
    {"implicit conversion", "implicit-conversion"},
    {"", "undefined-behavior"},
};

/* Where the first word after the sanitizer's name is not the kind that Backtalk uses. A signal has
 * the same name with and without a sanitizer. */
static const struct phrase renamed[] = {
    {"SEGV", "SIGSEGV"},
    {"BUS", "SIGBUS"},
    {"FPE", "SIGFPE"},
    {"ILL", "SIGILL"},
    {"ABRT", "SIGABRT"},
    {"TRAP", "SIGTRAP"},
    {"attempting double-free", "double-free"},
    {"attempting free", "bad-free"},
    {"requested allocation size", "allocation-size-too-big"},
    {"allocator is out of memory", "out-of-memory"},
    {"out of memory", "out-of-memory"},
    {"calloc parameters overflow", "calloc-overflow"},
    {"detected memory leaks", "memory-leak"},
    {"data race", "data-race"},
};

static bool take_after(struct view *text, const char *marker) {
    size_t at = view_find(*text, view_of_text(marker));
    if (at == SIZE_MAX)
        return false;
    *text = view_slice(*text, at + strlen(marker), SIZE_MAX);
    return true;
}

static struct view first_word(struct view text) {
    size_t len = 0;
    while (len < text.len && (isalnum(text.data[len]) || (len > 0 && text.data[len] == '-')))
        len++;
    return view_slice(text, 0, len);
}

static struct view kind_in_line(struct view line) {
    if (view_starts_with(line, view_of_text("panic: ")))
        return view_of_text("panic");
    if (take_after(&line, ": runtime error: "))
        for (size_t i = 0; i < COUNT_OF(undefined); i++)
            if (!*undefined[i].text || view_find(line, view_of_text(undefined[i].text)) != SIZE_MAX)
                return view_of_text(undefined[i].kind);
    if (!(take_after(&line, "ERROR: ") || take_after(&line, "WARNING: ") ||
          take_after(&line, "SUMMARY: ")) ||
        !take_after(&line, "Sanitizer: "))
        return (struct view){0};
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (view_starts_with(line, view_of_text(renamed[i].text)))
            return view_of_text(renamed[i].kind);
    return first_word(line);
}

bool sanitizer_kind(struct view report, char kind[KIND_MAX + 1]) {
    for (struct view line; text_next_line(&report, &line);) {
        struct view found = view_slice(kind_in_line(line), 0, KIND_MAX);
        if (found.len) {
            memcpy(kind, found.data, found.len);
            kind[found.len] = '\0';
            return true;
        }
    }
    return false;
}

bool sanitizer_frame(struct view line, struct sanitizer_frame *frame) {
    *frame = (struct sanitizer_frame){0};
    while (line.len && line.data[0] == ' ')
        line = view_slice(line, 1, SIZE_MAX);
    if (!view_starts_with(line, view_of_text("#")) ||
        !quantity_parse_number(first_word(view_slice(line, 1, SIZE_MAX)), &frame->number) ||
        !take_after(&line, " 0x") || !text_parse_hex(first_word(line), &frame->address))
        return false;

    size_t start = view_find(line, view_of_text("(/"));
    struct view module = view_slice(line, start == SIZE_MAX ? start : start + 1, SIZE_MAX);
    line = module;
    if (take_after(&line, "+0x") && text_parse_hex(first_word(line), &frame->offset))
        frame->module = view_slice(module, 0, module.len - line.len - strlen("+0x"));
    return true;
}
