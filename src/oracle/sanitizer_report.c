#include "oracle/sanitizer_report.h"

#include "base/quantity.h"
#include "base/text.h"
#include "talk/environment.h"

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
};

static const struct phrase thread_errors[] = {
    {"data race", "data-race"},
    {"race on external object", "data-race"},
    {"lock-order-inversion", "lock-order-inversion"},
    {"thread leak", "thread-leak"},
    {"destroy of a locked mutex", "mutex-destroy-locked"},
    {"double lock of a mutex", "mutex-double-lock"},
    {"use of an invalid mutex", "mutex-invalid-access"},
    {"unlock of an unlocked mutex", "mutex-bad-unlock"},
    {"read lock of a write locked mutex", "mutex-bad-read-lock"},
    {"read unlock of a write locked mutex", "mutex-bad-read-unlock"},
    {"signal-unsafe call", "signal-unsafe-call"},
    {"signal handler spoils errno", "errno-in-signal-handler"},
};

/* Shell patterns for the kinds that AddressSanitizer reports. */
#define ADDRESS_KINDS                                                                              \
    "@(*-buffer-@(over|under)flow|*use-after-*|@(double|bad)-free|*-param-overlap|*-mismatch|"     \
    "negative-size-param|unknown-crash|@(container|intra-object|calloc|reallocarray|pvalloc)-"     \
    "overflow|allocation-size-too-big|invalid-pointer-pair|initialization-order-fiasco|"           \
    "odr-violation)"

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
    for (size_t i = 0; i < COUNT_OF(thread_errors); i++)
        if (view_starts_with(line, view_of_text(thread_errors[i].text)))
            return view_of_text(thread_errors[i].kind);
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

unsigned sanitizer_of_report(struct view report) {
    static const struct {
        const char *signature;
        enum sanitizer sanitizer;
    } writers[] = {
        {"AddressSanitizer: ", SANITIZER_ADDRESS},
        {"LeakSanitizer: ", SANITIZER_ADDRESS},
        {"MemorySanitizer: ", SANITIZER_MEMORY},
        {"ThreadSanitizer: ", SANITIZER_THREAD},
        {"UndefinedBehaviorSanitizer: ", SANITIZER_UNDEFINED},
        {": runtime error: ", SANITIZER_UNDEFINED},
    };
    for (struct view line; text_next_line(&report, &line);) {
        if (view_starts_with(line, view_of_text("panic: "))) /* Go has runtime errors too */
            return 0;
        if (!kind_in_line(line).len)
            continue;
        for (size_t i = 0; i < COUNT_OF(writers); i++)
            if (view_find(line, view_of_text(writers[i].signature)) != SIZE_MAX)
                return writers[i].sanitizer;
    }
    return 0;
}

static bool has_kind(const struct phrase *phrases, size_t count, const char *kind) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(phrases[i].kind, kind) == 0)
            return true;
    return false;
}

unsigned sanitizer_of_kind(const char *kind) {
    if (has_kind(undefined, COUNT_OF(undefined), kind))
        return SANITIZER_UNDEFINED;
    if (has_kind(thread_errors, COUNT_OF(thread_errors), kind))
        return SANITIZER_THREAD;
    if (strcmp(kind, "use-of-uninitialized-value") == 0)
        return SANITIZER_MEMORY;
    return text_matches(kind, ADDRESS_KINDS) ? SANITIZER_ADDRESS : 0;
}

/* Reads `(MODULE+0xOFFSET)`. A function's parameters may come before it. */
static void read_module(struct view line, struct sanitizer_frame *frame) {
    struct view digits = line;
    if (!take_after(&digits, "+0x") || !text_parse_hex(first_word(digits), &frame->offset))
        return;
    struct view module = view_slice(line, 0, line.len - digits.len - strlen("+0x"));
    while (!view_starts_with(module, view_of_text("/")) && take_after(&module, " ("))
        frame->module = module;
}

bool sanitizer_frame(struct view line, struct sanitizer_frame *frame) {
    *frame = (struct sanitizer_frame){0};
    while (line.len && line.data[0] == ' ')
        line = view_slice(line, 1, SIZE_MAX);
    struct view number = first_word(view_slice(line, 1, SIZE_MAX));
    if (!view_starts_with(line, view_of_text("#")) ||
        !quantity_parse_number(number, &frame->number))
        return false;
    line = view_slice(line, 1 + number.len, SIZE_MAX);
    read_module(line, frame);
    if (view_starts_with(line, view_of_text(" 0x")))
        return text_parse_hex(first_word(view_slice(line, strlen(" 0x"), SIZE_MAX)),
                              &frame->address);
    return frame->module.len > 0;
}
