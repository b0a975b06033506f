/* backtalk report: runs as an HTML page, or their findings as SARIF. It executes nothing. */
#include "base/file.h"
#include "base/folder.h"
#include "base/vec.h"
#include "cli/options.h"
#include "report/page.h"
#include "report/report_data.h"
#include "report/sarif.h"

#include <stdio.h>

static bool load_runs(const struct strings *dirs, json_t *runs, struct error *err) {
    VEC_EACH (dir, dirs)
        if (json_array_append_new(runs, report_data_load(*dir, err)) != 0)
            return false;
    return true;
}

static bool deliver(const char *path, struct view report, struct error *err) {
    if (strcmp(path, "-") == 0) {
        fwrite(report.data, 1, report.len, stdout);
        return true;
    }
    if (path_kind(path) == PATH_FOLDER || path_kind(path) == PATH_OTHER)
        return error_set(err, ERROR_INPUT,
                         "%s is not a plain file\nGive -o a file's name, or - for standard output.",
                         path);
    if (!file_replace(path, report, err))
        return error_add(err, "Name another file with -o.");
    printf("The report is in %s\n", path);
    return true;
}

static int run(struct options *options, struct error *err) {
    if (!options->operands.len)
        strings_add(&options->operands, "backtalk-out");
    if (!options->out)
        options->out =
            path_join(options->operands.items[0], options->sarif ? "report.sarif" : "report.html");

    json_t *runs = json_array();
    struct buf report = {0};
    bool ok = load_runs(&options->operands, runs, err);
    if (ok)
        (options->sarif ? sarif_render : page_render)(&report, runs);
    ok = ok && deliver(options->out, buf_view(&report), err);
    buf_free(&report);
    json_decref(runs);
    return ok ? STATUS_CLEAN : (int)err->kind;
}

const struct command command_report = {
    .name = "report",
    .usage = "[--sarif] [RUN...] [-o FILE]",
    .summary = "Write an HTML page about a run, or compare several",
    .examples = "  backtalk report backtalk-out\n"
                "  backtalk report plain described -o comparison.html\n"
                "  backtalk report --sarif backtalk-out -o findings.sarif\n",
    .bit = FOR_REPORT,
    .max_operands = SIZE_MAX,
    .run = run,
};
