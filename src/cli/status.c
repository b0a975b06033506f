/* backtalk status: how far a run has come. It only reads. */
#include "cli/options.h"
#include "report/overview.h"
#include "report/status_text.h"

#include <stdio.h>

static int run(struct options *options, struct error *err) {
    const char *dir = options->operands.len ? options->operands.items[0] : "backtalk-out";
    json_t *status = overview_load(dir, err);
    if (!status)
        return (int)err->kind;
    if (options->json) {
        json_dumpf(status, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
        putchar('\n');
    } else {
        struct buf text = {0};
        status_text_render(&text, dir, status);
        fputs(buf_text(&text), stdout);
        buf_free(&text);
    }
    json_decref(status);
    return STATUS_CLEAN;
}

const struct command command_status = {
    .name = "status",
    .usage = "[--json] [RUN]",
    .summary = "Show how far a run has come, and what it has found",
    .examples = "  backtalk status backtalk-out\n",
    .bit = FOR_STATUS,
    .max_operands = 1,
    .run = run,
};
