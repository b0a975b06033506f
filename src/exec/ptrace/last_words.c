#include "exec/ptrace/last_words.h"

#include "base/text.h"

static bool contains(struct view text, const char *part) {
    return view_find(text, view_of_text(part)) != SIZE_MAX;
}

static bool begins(struct view text, const char *prefix) {
    return view_starts_with(text, view_of_text(prefix));
}

static enum last_words_kind kind_of(struct view line, struct view after) {
    if (begins(line, "panic: "))
        return contains(after, "goroutine ") ? WORDS_GO_PANIC : WORDS_NONE;
    if (contains(line, "thread '") && contains(line, " panicked at "))
        return WORDS_RUST_PANIC;
    if (contains(line, "Sanitizer") && contains(line, "CHECK failed: "))
        return WORDS_SANITIZER_FAILURE;
    bool announces = begins(line, "==") || begins(line, "WARNING: ");
    if ((announces && contains(line, "Sanitizer: ")) ||
        (contains(line, ": runtime error: ") && !contains(line, "panic: ")))
        return WORDS_SANITIZER_REPORT;
    return WORDS_NONE;
}

struct last_words last_words_find(struct view output) {
    struct last_words words = {.kind = WORDS_NONE};
    struct view rest = output, line;
    for (struct view from = rest; text_next_line(&rest, &line); from = rest) {
        enum last_words_kind kind = kind_of(line, rest);
        /* A Rust panic that may not unwind is followed by a second one, which says only that. */
        bool is_sequel = words.kind == WORDS_RUST_PANIC && contains(line, "core/src/panicking.rs");
        if (kind != WORDS_NONE && !is_sequel)
            words = (struct last_words){kind, from};
    }
    return words;
}
