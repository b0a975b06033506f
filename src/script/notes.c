/* Errors and warnings, each with its line and a caret. */
#include "base/text.h"
#include "script/machine.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_NOTES = 12,
    BEFORE_CARET = 80, /* bytes of a long line that are shown */
    AFTER_CARET = 60,
};

static bool continues_character(uint8_t byte) {
    return (byte & 0xc0) == 0x80;
}

/* One column for each character, and nothing that could steer a terminal. */
static size_t add_columns(struct buf *out, struct view text) {
    size_t before = out->len;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i] == '\t' ? ' ' : text.data[i];
        if (!continues_character(byte))
            buf_add_byte(out, byte >= ' ' && byte <= '~' ? byte : '?');
    }
    return out->len - before;
}

static void add_note(struct buf *out, const struct script_source *source, size_t offset,
                     const char *level, const char *message) {
    struct view rest = text_skip_bom(source->text), line = view_of(rest.data, 0);
    const uint8_t *at = source->text.data + offset;
    size_t number = 0;
    while (text_next_line(&rest, &line) && ++number && rest.len && rest.data <= at)
        continue;
    size_t before = at > line.data ? MIN((size_t)(at - line.data), line.len) : 0, column = 1;
    for (size_t i = 0; i < before; i++)
        column += !continues_character(line.data[i]);

    buf_printf(out, "%s:%zu:%zu: %s", source->name, MAX(number, (size_t)1), column, level);
    text_escape(out, view_of_text(message));
    buf_add_text(out, "\n    ");
    size_t first = before - MIN(before, (size_t)BEFORE_CARET);
    size_t indent = add_columns(out, view_slice(line, first, before - first));
    add_columns(out, view_slice(line, before, AFTER_CARET));
    buf_printf(out, "\n    %*s^\n", (int)indent, "");
}

PRINTF(5, 0)
static void note(struct script *script, struct notes *notes, struct source_location place,
                 const char *level, const char *format, va_list args) {
    if (notes->count > MAX_NOTES || (notes->count && !memcmp(&place, &notes->last, sizeof place)))
        return;
    notes->last = place;
    if (notes->count++ == MAX_NOTES) {
        buf_add_text(&notes->text, "There are more.\n");
        return;
    }
    char message[320];
    vsnprintf(message, sizeof message, format, args);
    add_note(&notes->text, &script->sources.items[place.source], place.offset, level, message);
}

bool script_fail(struct script *script, struct source_location place, const char *format, ...) {
    if (script->exhausted || (script->sealed && script_failed(script)))
        return false;
    va_list args;
    va_start(args, format);
    note(script, &script->errors, place, "", format, args);
    va_end(args);
    script->exhausted = script->errors.count > MAX_NOTES;
    return false;
}

void script_warn(struct script *script, struct source_location place, const char *format, ...) {
    va_list args;
    va_start(args, format);
    note(script, &script->warnings, place, "warning: ", format, args);
    va_end(args);
}

bool script_fail_unknown(struct script *script, struct source_location place, const char *what,
                         const char *name, const char *best) {
    if (best)
        return script_fail(script, place, "unknown %s '%.80s'; did you mean '%s'?", what, name,
                           best);
    return script_fail(script, place, "unknown %s '%.80s'", what, name);
}

const char *script_errors(struct script *script) {
    return buf_text(&script->errors.text);
}

const char *script_warnings(struct script *script) {
    return buf_text(&script->warnings.text);
}

bool script_failed(const struct script *script) {
    return script->errors.count > 0;
}

void script_forget_errors(struct script *script) {
    script->errors.count = script->errors.text.len = 0;
}
