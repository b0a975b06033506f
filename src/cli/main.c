#include "base/suggest.h"
#include "base/text.h"
#include "cli/option_table.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* In the order of the help. */
static const struct command *const commands[] = {
    &command_fuzz,      &command_replay,
    &command_minimize,  &command_coverage,
    &command_status,    &command_report,
    &command_import,    &command_record,
    &command_export,    &command_check,
    &command_protocols, &command_cc,
    &command_cxx,       NULL,
};

static void print_overview(FILE *out) {
    fputs("Backtalk fuzzes network servers, and finds short conversations that show their bugs.\n\n"
          "usage: backtalk COMMAND [OPTION...]\n\nCommands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-11s%s\n", (*command)->name, (*command)->summary);
    fputs("\n`backtalk COMMAND --help` gives a command's options and examples.\n"
          "Exit status: 0 nothing found, 1 a finding, 2 wrong usage or a bad input file,\n"
          "3 no verdict: the target or the machine failed, or a replay was inconclusive.\n",
          out);
}

static const struct command *find_command(const char *name, struct error *err) {
    struct suggestion suggestion = {.typed = view_of_text(name)};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        suggest_offer(&suggestion, (*command)->name);
    }
    error_set(err, ERROR_INPUT, "there is no command '%s'", name);
    if (option_find(name) || strcmp(name, "--") == 0)
        error_add(err, "The command comes first, as in `backtalk fuzz --time 5m -- PROGRAM`.");
    else if (suggestion.best)
        error_add(err, "Did you mean %s?", suggestion.best);
    else
        error_add(err, "`backtalk --help` lists the commands.");
    return NULL;
}

static bool is_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int run_command(const struct command *command, int argc, char **argv, struct error *err) {
    if (command->run_raw)
        return command->run_raw(argc, argv, err);
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (is_help(argv[i])) {
            option_print_help(command);
            return STATUS_CLEAN;
        }
    }
    struct options options = {0};
    int status = ERROR_INPUT;
    if (options_parse(command, argv + 1, &options, err))
        status = command->run(&options, err);
    options_free(&options);
    return status;
}

/* `linked` means that we were started as backtalk-cc or backtalk-c++. Then all arguments go to the
 * compiler, even --help. */
static int dispatch(int argc, char **argv, bool linked, struct error *err) {
    if (argc == 0) {
        print_overview(stderr);
        return ERROR_INPUT;
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("backtalk " BACKTALK_VERSION);
        return STATUS_CLEAN;
    }
    bool help = is_help(argv[0]) || strcmp(argv[0], "help") == 0;
    if (help && argc == 1) {
        print_overview(stdout);
        return STATUS_CLEAN;
    }
    const struct command *command = find_command(argv[help], err);
    if (!command)
        return ERROR_INPUT;
    if (!help && !(argc == 2 && is_help(argv[1]) && !linked))
        return run_command(command, argc, argv, err);
    option_print_help(command);
    return STATUS_CLEAN;
}

/* Else a file that is opened later would get what is printed. Writing to these still fails. */
static void reserve_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)!open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv) {
    static const char prefix[] = "backtalk-"; /* backtalk-cc is `backtalk cc` */
    char *called = basename(argv[0]);
    bool linked = strcmp(called, "backtalk-cc") == 0 || strcmp(called, "backtalk-c++") == 0;
    if (linked)
        argv[0] = called + strlen(prefix);

    reserve_standard_descriptors();
    struct error err = {0};
    int status = dispatch(argc - !linked, argv + !linked, linked, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && !err.kind)
        error_set(&err, ERROR_MACHINE, "cannot write the output: %m");
    if (!err.kind)
        return status;
    text_complain("", err.text);
    return (int)err.kind;
}
