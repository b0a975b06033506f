#include "vary/shape.h"

#include "base/map.h"
#include "base/text.h"
#include "vary/line.h"

#include <ctype.h>

enum { MAX_PLACES = 24, MAX_OWN_LINES = 1024 };

struct shape_reader {
    struct shape *shape;
    struct map key_counts;
    struct map separator_counts;
    uint32_t best_separator_count;
    size_t with_value, with_semicolon, with_quotes;
    /* The place of the present block, for as long as that has yet to get the block's indent or, in
     * a block with a header, to move to its end. */
    struct place *open;
    bool open_has_header;
};

static void place_free(struct place *place) {
    free(place->key);
    free(place->indent);
}

static uint32_t count_in(struct map *counts, struct view word) {
    uint64_t hash = view_hash(word, 0);
    map_add(counts, hash, 0);
    return ++*map_find(counts, hash);
}

static void add_end(struct shape *shape, size_t index, enum setting_position position) {
    *VEC_INSERT(&shape->places, index) = (struct place){position, .indent = xstrdup("")};
}

static void learn_syntax(struct shape_reader *reader, const struct config_line *line) {
    reader->with_semicolon += line->terminator.len;
    if (!line->value.len)
        return;
    reader->with_value++;
    reader->with_quotes += line->value.data[0] == '"';
    struct view blanks = line->separator, mark = {0};
    bool has_mark = word_next(&blanks, " \t", &mark);
    char *separator =
        xprintf("%s%.*s%s", has_mark && isspace(line->separator.data[0]) ? " " : "", (int)mark.len,
                has_mark ? (const char *)mark.data : "", !has_mark || blanks.len ? " " : "");
    uint32_t count = count_in(&reader->separator_counts, view_of_text(separator));
    if (count > reader->best_separator_count) {
        reader->best_separator_count = count;
        free(reader->shape->separator);
        reader->shape->separator = xstrdup(separator);
    }
    free(separator);
}

/* Under a header, the first lines often say what kind of block it is, so additions go last. */
static void follow_block(struct shape_reader *reader, const struct config_line *line,
                         struct view key, uint32_t nth) {
    struct place *open = reader->open;
    if (!open)
        return;
    free(open->indent);
    open->indent = view_to_text(line->indent);
    if (reader->open_has_header) {
        free(open->key);
        open->key = view_to_text(key);
        open->nth = nth;
    } else {
        reader->open = NULL;
    }
}

static void read_line(struct shape_reader *reader, struct view text) {
    struct shape *shape = reader->shape;
    struct config_line line = line_parse(text);
    struct view key = setting_key_of_line(text);
    uint32_t nth = count_in(&reader->key_counts, key);
    if (line.kind == LINE_OPENER || line.kind == LINE_HEADER || line.kind == LINE_CLOSER)
        reader->open = NULL;
    if ((line.kind == LINE_OPENER || line.kind == LINE_HEADER) && shape->places.len < MAX_PLACES) {
        reader->open = VEC_ADD(&shape->places);
        *reader->open =
            (struct place){SETTING_AFTER, view_to_text(key), nth, view_to_text(line.indent)};
        reader->open_has_header = line.kind == LINE_HEADER;
        shape->has_headers |= line.kind == LINE_HEADER;
    }
    if (line.kind != LINE_DIRECTIVE)
        return;
    learn_syntax(reader, &line);
    bool is_continued = view_ends_with(line.text, view_of_text("\\"));
    if (is_continued)
        return;
    follow_block(reader, &line, key, nth);
    if (shape->own_lines.len < MAX_OWN_LINES)
        VEC_PUSH(&shape->own_lines,
                 {view_to_text(line.name),
                  view_to_text(line.value),
                  {SETTING_REPLACING, view_to_text(key), nth, view_to_text(line.indent)}});
}

struct shape shape_of_file(const char *name, struct view text) {
    struct shape shape = {xstrdup(name), xstrdup(" ")};
    struct shape_reader reader = {&shape};
    text = text_skip_bom(text);
    for (struct view line; text_next_line(&text, &line);)
        read_line(&reader, line);
    shape.ends_with_semicolon = 2 * reader.with_semicolon > reader.with_value;
    shape.quotes_values = 2 * reader.with_quotes > reader.with_value;
    /* After a header, the end of the file is inside a block. */
    add_end(&shape, 0, shape.has_headers ? SETTING_FIRST : SETTING_LAST);
    add_end(&shape, shape.places.len, shape.has_headers ? SETTING_LAST : SETTING_FIRST);
    map_free(&reader.key_counts);
    map_free(&reader.separator_counts);
    return shape;
}

struct shape shape_of_command(void) {
    struct shape shape = {.separator = xstrdup("\n")};
    add_end(&shape, 0, SETTING_LAST);
    add_end(&shape, 1, SETTING_FIRST);
    return shape;
}

void shape_free(struct shape *shape) {
    VEC_EACH (place, &shape->places)
        place_free(place);
    VEC_EACH (line, &shape->own_lines) {
        free(line->name);
        free(line->value);
        place_free(&line->place);
    }
    VEC_FREE(&shape->places);
    VEC_FREE(&shape->own_lines);
    free(shape->file);
    free(shape->separator);
}

struct setting shape_write_lines(const struct shape *shape, const struct place *place,
                                 const char *lines) {
    return setting_copy(
        &(struct setting){shape->file, (char *)lines, place->position, place->key, place->nth});
}

static bool needs_quotes(const struct shape *shape, const char *value) {
    return shape->quotes_values && !strchr("\"(", *value) && value[strspn(value, "0123456789")];
}

/* An option's name ends in = if that is how it takes its value. */
struct setting shape_write(const struct shape *shape, const struct place *place, const char *name,
                           const char *value) {
    struct buf text = {0};
    bool is_attached = !shape->file && strchr(name, '=');
    buf_printf(&text, "%s%.*s", place->indent, (int)strcspn(name, "="), name);
    if (*value)
        buf_printf(&text, needs_quotes(shape, value) ? "%s\"%s\"" : "%s%s",
                   is_attached ? "=" : shape->separator, value);
    if (shape->ends_with_semicolon)
        buf_add_byte(&text, ';');
    text.len = MIN(text.len, (size_t)SETTING_MAX_BYTES);
    struct setting setting = shape_write_lines(shape, place, buf_text(&text));
    buf_free(&text);
    return setting;
}

bool shape_sets(const struct shape *shape, const char *name) {
    VEC_EACH (line, &shape->own_lines)
        if (strcmp(line->name, name) == 0)
            return true;
    return false;
}

enum spelling { SPELT_SMALL = 1, SPELT_CAPITALISED = 2, SPELT_CAPITALS = 4, FIRST_JOINER = 8 };

static unsigned spelling_of(const char *word) {
    static const char joiners[] = "_-.";
    bool has_small = false;
    unsigned spelling = 0;
    for (const char *at = word; *at; at++) {
        has_small |= islower((uint8_t)*at);
        if (strchr(joiners, *at))
            spelling |= FIRST_JOINER << (strchr(joiners, *at) - joiners);
    }
    return spelling | (islower((uint8_t)*word) ? SPELT_SMALL
                       : has_small             ? SPELT_CAPITALISED
                                               : SPELT_CAPITALS);
}

bool shape_suits_name(const struct shape *shape, const char *word) {
    unsigned own = 0;
    VEC_EACH (line, &shape->own_lines)
        own |= spelling_of(line->name);
    if (!shape->own_lines.len)
        own = spelling_of(shape->file ? "a_b-c" : "a-b");
    return !(spelling_of(word) & ~own);
}
