#include "vary/hints.h"

#include "base/text.h"
#include "vary/line.h"
#include "vary/synopsis.h"

#include <ctype.h>

enum {
    MOST_WORDS_IN_VALUE = 6, /* more are prose, unless a mark or quotes set the value apart */
    LONGEST_LINE = 500,
    MOST_LINES_IN_RUN = 10,
    MOST_LINES_IN_BLOCK = 40,
    MOST_CONTINUATIONS = 12,
};

#define WORDS_OF_SENTENCES "@(the|a|an|to|of|is|are|be|this|that|we|you|will|can|with|for|and)"

struct hint_scanner {
    const struct shape *shape;
    const struct lexicon *lexicon;
    struct hint_sink sink;
    struct view rest;
    bool minds_case;   /* the program spells the user's names just as the user does */
    struct buf joined; /* the present line */
    bool has_label;    /* as in "Default: size 1" */
};

static struct config_line uncommented(struct view text) {
    struct config_line line = line_parse(text);
    while (line.kind == LINE_COMMENT)
        line = line_parse(line.text);
    return line;
}

static size_t count_of(struct view text, uint8_t byte) {
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += text.data[i] == byte;
    return count;
}

/* Whether the line ends in a backslash, which is then dropped, or inside a list in brackets. */
static bool goes_on(struct buf *joined) {
    struct view text = buf_view(joined);
    if (view_ends_with(text, view_of_text("\\")))
        return joined->len--;
    return count_of(text, '=') && count_of(text, '"') + view_ends_with(text, view_of_text("(")) &&
           count_of(text, '(') > count_of(text, ')');
}

/* A manual may write a file's setting as an option, as in "-s, --size=1", or put a label before it,
 * as in "Default: size 1". */
static struct config_line parse_as_in_manual(struct hint_scanner *scanner) {
    struct view text = buf_view(&scanner->joined);
    for (size_t at; view_starts_with(text, view_of_text("-")) &&
                    (at = view_find(text, view_of_text(", -"))) != SIZE_MAX;)
        text = view_slice(text, at + 2, SIZE_MAX);
    struct config_line line =
        line_parse(view_slice(text, view_starts_with(text, view_of_text("--")) ? 2 : 0, SIZE_MAX));
    scanner->has_label = count_of(line.separator, ':') && !strchr(scanner->shape->separator, ':');
    return scanner->has_label ? line_parse(line.value) : line;
}

/* The line lasts until the next call. */
static bool next_line(struct hint_scanner *scanner, struct config_line *line) {
    struct view text;
    size_t parts = 0;
    scanner->joined.len = 0;
    while (parts < MOST_CONTINUATIONS && (!parts || goes_on(&scanner->joined)) &&
           text_next_line(&scanner->rest, &text)) {
        text = uncommented(text).text;
        buf_add(&scanner->joined, view_slice(text, 0, view_find(text, view_of_text(" # "))));
        parts++;
    }
    *line = parse_as_in_manual(scanner);
    return parts;
}

static bool has_mark(struct view separator) {
    return word_next(&separator, " \t", &(struct view){0});
}

static bool has_word_of_sentence(struct view text) {
    bool has = false;
    for (struct view word; !has && word_next(&text, " \t", &word);) {
        char *copy = view_to_text(word);
        has = text.len && text_matches(copy, WORDS_OF_SENTENCES);
        free(copy);
    }
    return has;
}

static bool is_prose(struct view value) {
    if (has_word_of_sentence(view_slice(value, 0, view_find(value, view_of_text("\"")))))
        return true;
    size_t words = 0;
    for (struct view rest = value, word; word_next(&rest, " \t", &word);)
        words++;
    return !count_of(value, '"') && !synopsis_is_one(value) &&
           (words > MOST_WORDS_IN_VALUE || strchr(".,:", value.data[value.len - 1]));
}

/* A module that the server has yet to load has names that its program lacks. Those are told from
 * prose by their = or ; alone. */
static bool is_setting(const struct hint_scanner *scanner, const struct config_line *line) {
    const struct shape *shape = scanner->shape;
    if (line->kind != LINE_DIRECTIVE || line->text.len > LONGEST_LINE ||
        (shape->ends_with_semicolon && !line->terminator.len))
        return false;
    bool wants_mark = has_mark(view_of_text(shape->separator));
    if (line->value.len && (wants_mark ? !has_mark(line->separator) : is_prose(line->value)))
        return false;
    char *name = view_to_text(line->name);
    bool suits = shape_suits_name(shape, name);
    free(name);
    bool is_marked = line->value.len && (wants_mark || shape->ends_with_semicolon);
    bool is_in_program =
        (scanner->minds_case ? lexicon_has_exactly : lexicon_has)(scanner->lexicon, line->name);
    return is_in_program ? suits || is_marked || !shape->own_lines.len : suits && is_marked;
}

static void report_setting(const struct hint_scanner *scanner, struct view name,
                           const struct view *value) {
    char *name_text = view_to_text(name), *value_text = value ? view_to_text(*value) : NULL;
    scanner->sink.setting(scanner->sink.owner, name_text, value_text);
    free(value_text);
    free(name_text);
}

static void take_setting(const struct hint_scanner *scanner, const struct config_line *line) {
    if (count_of(line->separator, '+')) { /* += would be lost between a name and its value */
        char *text = view_to_text(line->text);
        scanner->sink.passage(scanner->sink.owner, text);
        free(text);
    }
    if (!synopsis_is_one(line->value)) {
        report_setting(scanner, line->name, &line->value);
        return;
    }
    struct buf filled = {0};
    for (int with_optional = 0; with_optional < 2; with_optional++, filled.len = 0) {
        synopsis_fill(line->value, with_optional, &filled);
        struct view value = buf_view(&filled);
        if (value.len)
            report_setting(scanner, line->name, &value);
    }
    buf_free(&filled);
    for (struct view rest = line->value, word; word_next(&rest, " \t[]|,<>", &word);)
        if (count_of(line->value, '|') && word_is_name(word) && lexicon_has(scanner->lexicon, word))
            report_setting(scanner, line->name, &word);
}

static void add_line(struct buf *passage, const struct config_line *line) {
    buf_add_text(passage, passage->len ? "\n" : "");
    if (!synopsis_is_one(line->value)) {
        buf_add(passage, line->text);
        return;
    }
    buf_add(passage, line->name);
    buf_add(passage, line->separator);
    synopsis_fill(line->value, false, passage);
    buf_add(passage, line->terminator);
}

static void report_passage(const struct hint_scanner *scanner, struct buf *passage) {
    if (passage->len <= SETTING_MAX_BYTES)
        scanner->sink.passage(scanner->sink.owner, buf_text(passage));
}

/* Looks ahead, and leaves the block's lines to be read again, each by itself. */
static void take_block(const struct hint_scanner *scanner, const struct config_line *opener) {
    struct hint_scanner ahead = *scanner;
    struct buf passage = {0};
    ahead.joined = (struct buf){0};
    add_line(&passage, opener);
    size_t depth = 1, settings = 0;
    struct config_line line;
    for (size_t i = 0; depth && i < MOST_LINES_IN_BLOCK && next_line(&ahead, &line); i++) {
        bool takes = is_setting(scanner, &line);
        settings += takes;
        depth += (size_t)(line.kind == LINE_OPENER) - (line.kind == LINE_CLOSER);
        if (takes || line.kind == LINE_OPENER || line.kind == LINE_CLOSER)
            add_line(&passage, &line);
    }
    if (!depth && settings)
        report_passage(scanner, &passage);
    buf_free(&passage);
    buf_free(&ahead.joined);
}

/* Settings that follow each other, perhaps under a header. */
struct setting_run {
    struct buf text;
    size_t lines;
    bool has_header;
};

static void end_run(const struct hint_scanner *scanner, struct setting_run *run) {
    if (run->lines > 1 && run->lines <= MOST_LINES_IN_RUN)
        report_passage(scanner, &run->text);
    run->text.len = run->lines = 0;
    run->has_header = false;
}

/* Whether the next line that is not blank is indented, and so still under the header. */
static bool block_goes_on(struct view rest) {
    struct config_line line = {0};
    for (struct view text; line.kind == LINE_BLANK && text_next_line(&rest, &text);)
        line = line_parse(text);
    return line.kind == LINE_DIRECTIVE && line.indent.len;
}

static void scan_lines(struct hint_scanner *scanner) {
    struct setting_run run = {0};
    bool follows_blank = false;
    for (struct config_line line; next_line(scanner, &line);
         follows_blank = line.kind == LINE_BLANK) {
        bool takes = is_setting(scanner, &line);
        if (takes)
            take_setting(scanner, &line);
        bool joins_run = takes && !scanner->has_label;
        bool is_gap_in_block = run.has_header && line.kind == LINE_BLANK &&
                               (follows_blank || block_goes_on(scanner->rest));
        if (!joins_run && !is_gap_in_block)
            end_run(scanner, &run);
        /* In prose, a word with a colon mostly introduces an example. */
        bool is_header =
            line.kind == LINE_HEADER && (scanner->shape->has_headers || line.text.data[0] == '[');
        run.has_header |= is_header;
        if (joins_run || is_header) {
            add_line(&run.text, &line);
            run.lines++;
        }
        if (line.kind == LINE_OPENER && lexicon_has(scanner->lexicon, line.name))
            take_block(scanner, &line);
    }
    end_run(scanner, &run);
    buf_free(&run.text);
}

/* Takes -x, --name, and --name= for one that is shown as --name=VALUE or --name[=VALUE]. */
static void take_option(const struct hint_scanner *scanner, struct view word) {
    size_t dashes = view_starts_with(word, view_of_text("--")) ? 2 : 1, len = dashes;
    while (len < word.len &&
           (isalnum(word.data[len]) || (len > dashes && strchr("-_", word.data[len]))))
        len++;
    struct view bare = view_slice(word, dashes, len - dashes);
    if (word.data[0] != '-' || !bare.len || (bare.len > 1 && !lexicon_has(scanner->lexicon, bare)))
        return;
    struct buf name = {0};
    buf_add(&name, view_slice(word, 0, len));
    size_t equals = view_find(view_slice(word, len, 2), view_of_text("="));
    struct view value = view_slice(word, len + 1, SIZE_MAX);
    buf_add_text(&name, equals == SIZE_MAX ? "" : "=");
    bool has_value = equals == 0 && value.len && value.data[0] != '[';
    report_setting(scanner, buf_view(&name), has_value ? &value : NULL);
    buf_free(&name);
}

void hints_scan(const char *text, const struct shape *shape, const struct lexicon *lexicon,
                struct hint_sink sink) {
    struct hint_scanner scanner = {shape, lexicon, sink, view_of_text(text), shape->own_lines.len};
    VEC_EACH (line, &shape->own_lines)
        scanner.minds_case &= lexicon_has_exactly(lexicon, view_of_text(line->name)) ||
                              !lexicon_has(lexicon, view_of_text(line->name));
    if (shape->file)
        scan_lines(&scanner);
    for (struct view word; !shape->file && word_next(&scanner.rest, " \t\r\n|(\"`<", &word);)
        take_option(&scanner, view_slice(word, word.data[0] == '[' && word.len > 1, SIZE_MAX));
    buf_free(&scanner.joined);
}
