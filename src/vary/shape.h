/* How a configuration file is written, and where lines can be added to it, as far as the file
 * itself shows. The command line has a shape too. */
#pragma once

#include "base/strings.h"
#include "talk/settings.h"

/* Where a setting goes. */
struct place {
    enum setting_position position;
    char *key; /* as in struct setting */
    uint32_t nth;
    char *indent;
};

/* A line that the user wrote. */
struct own_line {
    char *name;
    char *value;
    struct place place; /* that replaces it */
};

struct shape {
    char *file;      /* without its folder; NULL for the command line */
    char *separator; /* between a name and its value */
    bool ends_with_semicolon;
    bool quotes_values;
    bool has_headers;
    VEC(struct place) places; /* the likeliest first */
    VEC(struct own_line) own_lines;
};

MUST_USE struct shape shape_of_file(const char *name, struct view text);
MUST_USE struct shape shape_of_command(void);
void shape_free(struct shape *shape);

/* The setting that gives the name this value, which may be empty. The caller frees it. */
MUST_USE struct setting shape_write(const struct shape *shape, const struct place *place,
                                    const char *name, const char *value);

/* The same for whole lines. */
MUST_USE struct setting shape_write_lines(const struct shape *shape, const struct place *place,
                                          const char *lines);

/* Whether one of the user's own lines has this name. */
bool shape_sets(const struct shape *shape, const char *name);

/* Whether the word is spelt like the file's own names, such as max_size or MaxSize. */
bool shape_suits_name(const struct shape *shape, const char *word);
