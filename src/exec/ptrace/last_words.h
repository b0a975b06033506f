/* Finds a sanitizer's report or the text of a panic in the last of a target's output. Anything may
 * be printed there, so this only describes a failure that is known by other means. */
#pragma once

#include "base/buf.h"

struct last_words {
    enum last_words_kind {
        WORDS_NONE,
        WORDS_SANITIZER_REPORT,
        WORDS_SANITIZER_FAILURE,
        WORDS_GO_PANIC,
        WORDS_RUST_PANIC,
    } kind;
    struct view text; /* from its first line to the end of the output */
};

struct last_words last_words_find(struct view output);
