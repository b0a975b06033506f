/* A Go or Rust panic, also one that the program recovers from.
 *
 * Rust says where it panicked, and that is better than the stack: it survives inlining and
 * stripping. Go's panics, and those inside Rust's standard library, go by the stack. */
#include "base/quantity.h"
#include "base/text.h"
#include "binary/symbols.h"
#include "oracle/oracle.h"

#include <inttypes.h>
#include <stdio.h>

#define RUST_MARKER "panicked at "
#define GO_MARKER "panic: "

struct panic_text {
    struct view path; /* empty if it names no place */
    uint64_t line, column;
    struct view message;
};

static size_t find_last(struct view text, const char *needle) {
    size_t last = SIZE_MAX;
    for (size_t from = 0, at;
         (at = view_find(view_slice(text, from, SIZE_MAX), view_of_text(needle))) != SIZE_MAX;
         from = last + 1)
        last = from + at;
    return last;
}

/* Takes `:NUMBER` off the end. */
static bool take_last_number(struct view *text, uint64_t *number) {
    size_t colon = find_last(*text, ":");
    if (colon == SIZE_MAX || !quantity_parse_number(view_slice(*text, colon + 1, SIZE_MAX), number))
        return false;
    text->len = colon;
    return true;
}

/* Rust writes `panicked at FILE:LINE:COLUMN:` with the message on the next line. Before 1.73 it was
 * `panicked at 'MESSAGE', FILE:LINE:COLUMN`. */
static struct panic_text read_rust(struct view rest) {
    struct panic_text panic = {0};
    struct view place = {0};
    size_t quote_end = find_last(rest, "', ");
    if (view_starts_with(rest, view_of_text("'")) && quote_end != SIZE_MAX) {
        struct view message = view_slice(rest, 1, quote_end - 1);
        rest = view_slice(rest, quote_end + strlen("', "), SIZE_MAX);
        if (!text_next_line(&rest, &place) || !text_next_line(&message, &panic.message))
            panic.message.len = 0;
    } else if (text_next_line(&rest, &place)) {
        place.len -= view_ends_with(place, view_of_text(":"));
        if (!text_next_line(&rest, &panic.message))
            panic.message.len = 0;
    }
    if (take_last_number(&place, &panic.column) && take_last_number(&place, &panic.line))
        panic.path = place;
    return panic;
}

/* The message may hold what a client sent, so only the first marker can be believed. */
static struct panic_text read_panic(struct view report) {
    size_t rust = view_find(report, view_of_text(RUST_MARKER));
    size_t go = view_find(report, view_of_text(GO_MARKER));
    if (rust < go)
        return read_rust(view_slice(report, rust + strlen(RUST_MARKER), SIZE_MAX));
    struct panic_text panic = {0};
    struct view rest = view_slice(report, go == SIZE_MAX ? 0 : go + strlen(GO_MARKER), SIZE_MAX);
    return text_next_line(&rest, &panic.message) ? panic : (struct panic_text){0};
}

static bool is_in_standard_library(struct view path) {
    return view_starts_with(path, view_of_text("/rustc/")) ||
           view_starts_with(path, view_of_text("library/")) ||
           view_find(path, view_of_text("/rustlib/src/")) != SIZE_MAX;
}

/* The frame whose function holds the place, if DWARF tells. Closures have no names of their own. */
static const struct stack_frame *frame_of(const struct stack *stack, struct view file,
                                          uint64_t line) {
    size_t first = stack_next_own(stack, 0);
    const struct stack_frame *frame = &stack->frames[first];
    bool holds = first < stack->len && frame->function && !strchr(frame->function, '{') &&
                 frame->file && view_equals(view_of_text(basename(frame->file)), file) &&
                 frame->location->first_line && frame->location->first_line <= line;
    return holds ? frame : NULL;
}

/* A line is counted from the start of its function where that is known, so that the name outlasts
 * edits elsewhere. The name by the file's own line is good too, for a build without DWARF. */
static void name_by_site(struct bug *bug, struct view file, const struct panic_text *panic) {
    bug_name_by(bug, view_of_text(bug->panic_site));
    const struct stack_frame *frame = frame_of(&bug->stack, file, panic->line);
    if (frame) {
        memcpy(bug->alias, bug->name, sizeof bug->alias);
        struct buf site = {0};
        buf_printf(&site, "%" PRIx64 "+%" PRIu64 ":%" PRIu64, bug_hash_function(frame),
                   panic->line - frame->location->first_line, panic->column);
        bug_name_by(bug, buf_view(&site));
        buf_free(&site);
    }
}

static void identify(const struct observation *seen, struct symbolizer *symbolizer,
                     struct bug *bug) {
    bug_locate(bug, symbolizer, seen->result->crash);
    struct panic_text panic = read_panic(seen->result->crash->report);
    snprintf(bug->message, sizeof bug->message, "%.*s",
             (int)MIN(panic.message.len, sizeof bug->message),
             panic.message.len ? (const char *)panic.message.data : "");

    /* In a helper such as die(message), the place is the helper's and not the bug's. */
    bool in_helper =
        bug->top > stack_next_own(&bug->stack, 0) && bug->stack.frames[bug->top].function;
    if (!panic.path.len || is_in_standard_library(panic.path) || in_helper)
        return;
    struct view file = view_slice(panic.path, find_last(panic.path, "/") + 1, SIZE_MAX);
    snprintf(bug->panic_site, sizeof bug->panic_site, "%.*s:%" PRIu64 ":%" PRIu64,
             (int)MIN(file.len, sizeof bug->panic_site / 2), (const char *)file.data, panic.line,
             panic.column);
    name_by_site(bug, file, &panic);
}

const struct oracle oracle_panic = {
    .name = "panic", .outcome = OUTCOME_PANICKED, .identify = identify};
