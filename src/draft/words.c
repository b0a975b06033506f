/* Cuts a message of text into its command, its lengths, and words with delimiters between them. */
#include "base/quantity.h"
#include "draft/study.h"

#include <ctype.h>

enum { MAX_FIELDS = 200, MAX_LABELS = 64, MAX_LEADING_WORDS = 6 };

bool is_word_part(uint8_t byte) {
    return isalnum(byte) || byte == '_' || byte == '-';
}

/* Moves *at past the next word. Empty at the end. */
static struct view next_word(struct view text, size_t *at) {
    while (*at < text.len && !is_word_part(text.data[*at]))
        ++*at;
    size_t start = *at;
    while (*at < text.len && is_word_part(text.data[*at]))
        ++*at;
    return view_slice(text, start, *at - start);
}

/* The number that follows a word, as after "Sequence: ". Empty if there is none. */
static struct view number_after(struct view text, struct view label, uint64_t *value) {
    size_t at = 0;
    for (struct view word; (word = next_word(text, &at)).len;) {
        if (!view_equals(word, label))
            continue;
        word = next_word(text, &at);
        return quantity_parse_number(word, value) ? word : view_of(NULL, 0);
    }
    return view_of(NULL, 0);
}

static bool read_labelled(const void *label, struct view message, uint64_t *value) {
    return number_after(message, *(const struct view *)label, value).len > 0;
}

struct view words_find_counter(const piece_list *messages) {
    size_t at = 0;
    for (size_t i = 0; i < MAX_LABELS && messages->len; i++) {
        struct view label = next_word(messages->items[0].bytes, &at);
        if (label.len && counts_up(messages, read_labelled, &label, UINT64_MAX))
            return label;
    }
    return view_of(NULL, 0);
}

static struct field field_of(enum field_kind kind, struct view text, struct view part) {
    return (struct field){kind, (size_t)(part.data - text.data), .len = part.len};
}

/* The first word that is neither a tag, a number nor the name of a value. */
static void claim_command(struct studied_step *sample) {
    struct view text = sample_bytes(sample);
    size_t at = 0;
    for (size_t i = 0; i < MAX_LEADING_WORDS; i++) {
        struct view word = next_word(text, &at), rest = view_slice(text, at, SIZE_MAX);
        size_t letters = 0;
        while (letters < word.len && isalpha(word.data[letters]))
            letters++;
        bool is_name = view_starts_with(rest, view_of_text("\":")) ||
                       view_starts_with(rest, view_of_text("="));
        if (letters && letters >= MIN(word.len, (size_t)2) && !is_name &&
            sample_claim(sample, field_of(FIELD_COMMAND, text, word)))
            return;
    }
}

static size_t find_from(struct view text, size_t at, const char *needle) {
    size_t found = view_find(view_slice(text, at, SIZE_MAX), view_of_text(needle));
    return found == SIZE_MAX ? text.len : at + found + strlen(needle);
}

static bool ends_line(struct view rest) {
    return view_starts_with(rest, view_of_text("\r\n")) ||
           view_starts_with(rest, view_of_text("\n"));
}

/* Whether the bytes from `from` to `to` are followed by a line's end, and by all of it. */
static bool fills_line(struct view text, size_t from, size_t to) {
    return to > from && ends_line(view_slice(text, to, SIZE_MAX)) && text.data[to - 1] != '\r';
}

/* Where the `len` bytes start that a number which ends at `at` counts; 0 if it counts nothing. They
 * are all after the first blank line, the next line, the last lines, or the rest of this one. */
static size_t find_counted(struct view text, size_t at, uint64_t len) {
    size_t body = MIN(find_from(text, at, "\r\n\r\n"), find_from(text, at, "\n\n"));
    size_t line = find_from(text, at, "\n"), next_end = find_from(text, line, "\n");
    if (!len || len >= text.len)
        return 0;
    if (!ends_line(view_slice(text, at, SIZE_MAX)))
        return len > 1 && at + 1 + len < line && fills_line(text, at + 1, at + 1 + len) ? at + 1
                                                                                        : 0;
    if (body + len == text.len)
        return body;
    if (body < text.len || (line + len == text.len && text.data[text.len - 1] != '\n'))
        return body < text.len ? 0 : line;
    bool whole_lines = next_end > line + len || line + len + 2 >= text.len;
    return whole_lines && fills_line(text, line, line + len) ? line : 0;
}

static void claim_lengths(struct studied_step *sample) {
    struct view text = sample_bytes(sample);
    size_t at = 0;
    for (struct view word; (word = next_word(text, &at)).len && sample->fields.len < MAX_FIELDS;) {
        uint64_t len;
        struct field length = field_of(FIELD_LENGTH, text, word);
        if (word.data[0] == '0' || !quantity_parse_number(word, &len) ||
            !(length.from = find_counted(text, at, len)))
            continue;
        length.to = length.from + len;
        bool counts_number = isdigit(text.data[length.to - 1]) && ispunct(text.data[length.from]);
        if (!counts_number && sample_claim(sample, length))
            at = length.to;
    }
}

static bool is_delimiter(uint8_t byte, bool fine) {
    return byte && strchr(fine ? "\r\n \t:=,;&\"{}[]()<>|$" : "\r\n", byte);
}

/* The length that counts the byte at `at`, or NULL. */
static const struct field *counter_of(const struct studied_step *sample, size_t at) {
    VEC_EACH (field, &sample->fields)
        if (field->from <= at && at < field->to)
            return field;
    return NULL;
}

/* A space after a known field is a delimiter even in a coarse cut. */
static struct field next_field(const struct studied_step *sample, size_t at, bool fine) {
    struct view text = sample_bytes(sample);
    const struct field *counter = counter_of(sample, at);
    bool whole = counter || sample->fields.len >= MAX_FIELDS;
    bool delimits = !whole && (is_delimiter(text.data[at], fine) || text.data[at] == ' ');
    size_t end = at + 1;
    while (end < text.len && sample_is_free(sample, end, 1) && counter_of(sample, end) == counter &&
           (whole || is_delimiter(text.data[end], fine) == delimits) &&
           !(delimits && text.data[end - 1] == '\n' && !ends_line(view_slice(text, end, 2))))
        end++;
    return (struct field){delimits ? FIELD_DELIMITER : FIELD_TEXT, at, .len = end - at};
}

void words_complete(const struct study *study, struct studied_step *sample, bool fine) {
    struct view text = sample_bytes(sample);
    uint64_t value;
    struct view count = number_after(text, study->counter_label, &value);
    if (count.len)
        sample_claim(sample, field_of(FIELD_COUNTER, text, count));
    claim_command(sample);
    claim_lengths(sample);
    for (size_t at = 0; at < text.len; at++) {
        if (!sample_is_free(sample, at, 1))
            continue;
        struct field field = next_field(sample, at, fine);
        sample_claim(sample, field);
        at += field.len - 1;
    }
}
