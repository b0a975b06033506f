/* backtalk import: turns captures and other fuzzers' seeds into conversations. */
#include "cli/options.h"
#include "convert/importer.h"
#include "convert/outbox.h"

#include <stdio.h>

static int run(struct options *options, struct error *err) {
    const struct import_config config = {.paths = &options->operands,
                                         .format = (enum seed_format)options->seed_format,
                                         .port = options->port,
                                         .protocols = &options->protocols,
                                         .variables = &options->variables,
                                         .drafts_description = options->describe,
                                         .folder = options->out};
    struct import_report report = {0};
    bool ok = !options->describe || !options->protocols.len ||
              error_set(err, ERROR_INPUT, "--describe makes a description, so leave out -p");
    ok = ok && outbox_open(options->out, "import", err) && importer_run(&config, &report, err);
    if (ok)
        fputs(buf_text(&report.text), stdout);
    if (report.mixes_services)
        fputs("They are not all of one service. --port picks one.\n", stderr);
    buf_free(&report.text);
    return ok ? STATUS_CLEAN : (int)err->kind;
}

const struct command command_import = {
    .name = "import",
    .usage = "[OPTION...] FILE|DIR... -o DIR",
    .summary = "Make conversations of packet captures and other fuzzers' seeds",
    .examples = "  backtalk import -p ftp --port 21 session.pcapng -o seeds\n"
                "  backtalk import aflnet-out/replayable-queue -o seeds\n"
                "  backtalk import --describe recordings -o draft\n",
    .bit = FOR_IMPORT,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
