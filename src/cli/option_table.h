/* Every option, as a row that parsing, help and the run folder all go by. */
#pragma once

#include "cli/options.h"

/* How a value is written, and the type of its member in struct options. */
enum option_type {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* char * */
    OPTION_LIST,     /* struct strings; the option may be repeated */
    OPTION_PAIRS,    /* the same, of NAME=VALUE */
    OPTION_NUMBER,   /* uint64_t */
    OPTION_COUNT,    /* uint64_t, at least 1 */
    OPTION_DURATION, /* uint64_t, in milliseconds */
    OPTION_SIZE,     /* uint64_t, in bytes */
    OPTION_DATE,     /* uint64_t, in Unix time */
    OPTION_ENDPOINT, /* struct endpoint */
    OPTION_CHOICE,   /* unsigned: an index into the value's name, which reads a|b|c */
    OPTION_CHOICES,  /* unsigned: a bit for each part of the value's name, which reads a,b,c */
};

struct option_row {
    const char *name;
    const char *value; /* its name in the help; NULL for a flag */
    enum option_type type;
    size_t offset;
    unsigned commands; /* enum command_bit */
    const char *help;
    char letter;
    bool remembered;   /* by the run folder */
    bool is_path;      /* so that it is remembered as an absolute path */
    bool ms_elsewhere; /* other fuzzers take a bare number for it as milliseconds */
    uint64_t max;      /* of a numeric value; 0 for any */
};

/* Ends in a row without a name. */
extern const struct option_row option_table[];

/* The row for --name or --name=value, or NULL. */
const struct option_row *option_find(const char *argument);

/* Sets an option as if it had been typed. */
MUST_USE bool option_set(const struct option_row *row, const char *value, struct options *options,
                         struct error *err);

void option_print_help(const struct command *command);
