/* backtalk status: how far a run has come. It only reads. */
#include "base/folder.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/options.h"
#include "store/finding.h"
#include "store/run.h"
#include "store/setup.h"
#include "store/shared.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum { MAX_STATES_SHOWN = 20 };

/* stats.json, with what else the folder tells. */
static json_t *load_run(const char *dir, struct error *err) {
    struct setup setup = {0};
    if (!setup_load(dir, &setup, err))
        return NULL;
    char *stats = path_join(dir, "stats.json");
    json_t *status = path_own_kind(stats) == PATH_MISSING
                         ? json_pack("{si}", "version", RUN_VERSION)
                         : document_load(dir, "stats.json", err);
    if (status) {
        json_object_set_new(status, "running", json_boolean(run_in_use(dir)));
        json_object_set_new(status, "command", document_from_list(&setup.command));
        json_object_set_new(status, "finding_table", findings_tabulate(dir));
    }
    free(stats);
    setup_free(&setup);
    return status;
}

static double number(const json_t *object, const char *key) {
    double value = json_number_value(json_object_get(object, key));
    return value > 0 && value < 1e15 ? value : 0;
}

static const char *activity(const json_t *object) {
    return json_is_true(json_object_get(object, "running")) ? "running" : "stopped";
}

static void add_seconds(struct buf *out, double seconds) {
    quantity_format_duration(out, (uint64_t)seconds * 1000);
}

static void add_coverage(struct buf *out, const json_t *status, const char *label, const char *hit,
                         const char *total) {
    if (!json_is_number(json_object_get(status, hit)))
        return;
    buf_printf(out, "%-11s%.0f", label, number(status, hit));
    if (number(status, total) > 0)
        buf_printf(out, " of %.0f (%.1f%%)", number(status, total),
                   100 * number(status, hit) / number(status, total));
    buf_add_byte(out, '\n');
}

static void add_totals(struct buf *out, const json_t *status) {
    buf_add_text(out, "Time       ");
    add_seconds(out, number(status, "elapsed_s"));
    if (number(status, "last_find_s") > 0) {
        buf_add_text(out, ", the last new conversation at ");
        add_seconds(out, number(status, "last_find_s"));
    }
    buf_printf(out, "\nCases      %.0f, %.0f a second, %.0f messages\n", number(status, "execs"),
               number(status, "execs_per_sec"), number(status, "messages"));
    buf_printf(out, "Executor   %s, %.0f job%s, %.1f%% stable\n", document_text(status, "executor"),
               number(status, "jobs"), number(status, "jobs") == 1 ? "" : "s",
               100 * number(status, "stability"));
    add_coverage(out, status, "Blocks", "blocks", "blocks_total");
    add_coverage(out, status, "Edges", "edges", "edges_total");
    buf_printf(out, "Corpus     %.0f conversations, %.0f states\n", number(status, "corpus"),
               number(status, "states"));
}

static void add_states(struct buf *out, const json_t *table) {
    size_t count = json_array_size(table);
    if (count)
        buf_printf(out, "\n%-28s %5s %7s %12s %7s %8s\n", "State", "Depth", "Queue", "Cases",
                   "Finds", "Crashes");
    for (size_t i = 0; i < MIN(count, (size_t)MAX_STATES_SHOWN); i++) {
        const json_t *state = json_array_get(table, i);
        buf_printf(out, "%-28.28s %5.0f %7.0f %12.0f %7.0f %8.0f\n", document_text(state, "name"),
                   number(state, "depth"), number(state, "queue"), number(state, "execs"),
                   number(state, "finds"), number(state, "crashes"));
    }
    if (count > MAX_STATES_SHOWN)
        buf_printf(out, "and %zu more, which --json lists\n", count - MAX_STATES_SHOWN);
}

static void add_machines(struct buf *out, const json_t *table) {
    if (json_array_size(table))
        buf_printf(out, "\n%-28s %-8s %12s %7s %9s %9s\n", "Machine", "", "Cases", "Edges",
                   "Published", "Received");
    for (size_t i = 0; i < json_array_size(table); i++) {
        const json_t *machine = json_array_get(table, i);
        buf_printf(out, "%-28.28s %-8s %12.0f %7.0f %9.0f %9.0f\n", document_text(machine, "name"),
                   activity(machine), number(machine, "execs"), number(machine, "edges"),
                   number(machine, "published"), number(machine, "received"));
    }
}

static void add_findings(struct buf *out, const json_t *table) {
    buf_add_text(out, json_array_size(table) ? "\nFindings\n" : "\nNo findings.\n");
    for (size_t i = 0; i < json_array_size(table); i++) {
        const json_t *finding = json_array_get(table, i);
        buf_printf(out, "  %s\n    %s\n    %s%s, %.0f messages, %.0f hits, found at ",
                   document_text(finding, "name"), document_text(finding, "summary"),
                   document_text(finding, "status"),
                   json_is_true(json_object_get(finding, "known")) ? " and known" : "",
                   number(finding, "messages"), number(finding, "hits"));
        add_seconds(out, number(finding, "found_s"));
        buf_add_byte(out, '\n');
    }
}

static void print_text(const char *dir, const json_t *status) {
    struct buf text = {0}, safe = {0};
    struct strings command = {0};
    document_list(status, "command", &command);
    buf_printf(&text, "Run        %s, %s%s", dir, activity(status),
               command.len ? "\nCommand   " : "");
    VEC_EACH (word, &command) {
        buf_add_byte(&text, ' ');
        text_shell_word(&text, *word);
    }
    buf_add_byte(&text, '\n');
    if (json_object_get(status, "execs"))
        add_totals(&text, status);
    add_machines(&text, json_object_get(status, "machine_table"));
    add_states(&text, json_object_get(status, "state_table"));
    add_findings(&text, json_object_get(status, "finding_table"));
    text_escape(&safe, buf_view(&text));
    fputs(buf_text(&safe), stdout);
    strings_free(&command);
    buf_free(&safe);
    buf_free(&text);
}

static int run(struct options *options, struct error *err) {
    const char *dir = options->operands.len ? options->operands.items[0] : "backtalk-out";
    char *setup = path_join(dir, SETUP_FILE), *marker = path_join(dir, SHARED_MARKER);
    json_t *status = NULL;
    if (path_own_kind(setup) != PATH_MISSING)
        status = load_run(dir, err);
    else if (path_own_kind(marker) != PATH_MISSING)
        status = shared_overview(dir, (uint64_t)time(NULL), err);
    else
        error_set(err, ERROR_INPUT,
                  "%s is not a run: there is no %s\nName the folder that `backtalk fuzz` got as -o "
                  "or --sync.",
                  dir, setup);
    free(marker);
    free(setup);
    if (!status)
        return (int)err->kind;
    if (options->json) {
        json_dumpf(status, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
        putchar('\n');
    } else {
        print_text(dir, status);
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
