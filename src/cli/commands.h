/* cli/ turns a command line into calls on the other modules, and prints what they give.
 *
 * Each command lives in a file of its own and has a row in main.c. options.h parses by the rows of
 * option_table.h. remember.h adds the options that a run has stored, and playback.h those that a
 * conversation's file implies. */
#pragma once

#include "base/error.h"

enum { STATUS_CLEAN = 0, STATUS_FOUND = 1 };

/* A bit for each command, by which the option table says who takes an option. */
enum command_bit {
    FOR_FUZZ = 1 << 0,
    FOR_REPLAY = 1 << 1,
    FOR_MINIMIZE = 1 << 2,
    FOR_CHECK = 1 << 3,
    FOR_STATUS = 1 << 4,
    FOR_PROTOCOLS = 1 << 5,
    FOR_IMPORT = 1 << 6,
    FOR_EXPORT = 1 << 7,
    FOR_RECORD = 1 << 8,
    FOR_REPORT = 1 << 9,
    FOR_COVERAGE = 1 << 10,
};

struct options;

/* A command returns the exit status. One that fills err leaves it to main() to print, and exits
 * with err's kind. */
struct command {
    const char *name;
    const char *usage;    /* what follows the name */
    const char *summary;  /* one line */
    const char *examples; /* for --help; whole lines */
    enum command_bit bit;
    size_t min_operands;
    size_t max_operands;
    bool takes_program; /* after `--` */
    int (*run)(struct options *options, struct error *err);

    /* Instead of run(), for a command whose arguments are not ours. They start with its name. */
    int (*run_raw)(int argc, char **argv, struct error *err);
};

extern const struct command command_cc;
extern const struct command command_check;
extern const struct command command_coverage;
extern const struct command command_cxx;
extern const struct command command_protocols;
extern const struct command command_export;
extern const struct command command_fuzz;
extern const struct command command_import;
extern const struct command command_record;
extern const struct command command_minimize;
extern const struct command command_replay;
extern const struct command command_report;
extern const struct command command_status;
