#include "campaign/progress.h"

#include "base/quantity.h"
#include "base/text.h"
#include "report/advice.h"
#include "report/afl.h"
#include "report/figures.h"
#include "report/history.h"
#include "report/reach.h"
#include "report/screen.h"
#include "store/finding.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { LOG_EVERY_S = 10, USUAL_COLUMNS = 80, USUAL_ROWS = 24 };

struct progress {
    const char *dir;
    json_t *history;
    json_t *reach;
    json_t *status;     /* as last shown */
    double reach_edges; /* as of when it was saved */
    double logged_s;
    bool panel_shown;
};

struct progress *progress_new(const char *dir, const struct strings *command) {
    struct progress *progress = NEW(struct progress);
    progress->dir = dir;
    progress->history = history_load(dir);
    progress->status = json_pack("{so so}", "command", document_from_list(command), "finding_table",
                                 findings_tabulate(dir));
    return progress;
}

static void hide_panel(struct progress *progress) {
    if (progress->panel_shown)
        fputs("\r\n\033[J\033[A", stderr);
    progress->panel_shown = false;
}

void progress_free(struct progress *progress) {
    if (!progress)
        return;
    hide_panel(progress);
    json_decref(progress->status);
    json_decref(progress->history);
    json_decref(progress->reach);
    free(progress);
}

void progress_take_reach(struct progress *progress, json_t *stats) {
    json_t *table = json_incref(json_object_get(stats, REACH_TABLE));
    if (!table)
        return;
    json_object_del(stats, REACH_TABLE);
    json_decref(progress->reach);
    progress->reach = table;
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool locale_is_utf8(void) {
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    const char *locale = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !locale; i++)
        locale = variable(names[i]);
    return locale && (strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8"));
}

/* False unless standard error is a capable terminal, with no other job in its foreground. */
static bool ask_terminal(struct screen_style *style) {
    const char *term = variable("TERM");
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || !term || strcmp(term, "dumb") == 0)
        return false;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    *style = (struct screen_style){
        .columns = (size.ws_col ? size.ws_col : USUAL_COLUMNS) - 1U,
        .rows = MAX(size.ws_row ? size.ws_row : USUAL_ROWS, 3) - 2U,
        .colour = !variable("NO_COLOR"),
        .unicode = locale_is_utf8(),
    };
    return foreground < 0 || foreground == getpgrp();
}

/* Between updates the cursor rests on an empty line above the panel. It stays there however the
 * terminal rewraps the lines, and a stray warning or ^C is not overwritten. Erasing starts below
 * that line, since tmux keeps a screen that is erased from its top in the scrollback. */
static void show_panel(struct progress *progress, const json_t *status, struct screen_style style,
                       bool last) {
    struct buf text = {0};
    buf_add_text(&text, "\r\n\033[J");
    unsigned rows = screen_render(&text, status, progress->history, style);
    if (last)
        buf_add_byte(&text, '\n');
    else
        buf_printf(&text, "\033[%uA", rows + 1);
    fputs(buf_text(&text), stderr);
    progress->panel_shown = !last;
    buf_free(&text);
}

static void print_line(FILE *out, const json_t *status) {
    const char *const counts[] = {figure_coverage(status).unit ?: "edges", "states", "corpus",
                                  "findings"};
    struct buf line = {0};
    quantity_format_duration(&line, (uint64_t)MAX(figure(status, "elapsed_s"), 1.0) * 1000);
    buf_printf(&line, "  execs %.0f (%.0f/s)", figure(status, "execs"),
               figure(status, "execs_per_sec"));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (json_is_integer(json_object_get(status, counts[i])))
            buf_printf(&line, "  %s %.0f", counts[i], figure(status, counts[i]));
    if (!figure_coverage(status).unit)
        buf_add_text(&line, "  no coverage");
    fprintf(out, "%s\n", buf_text(&line));
    buf_free(&line);
}

static void print_advice(const json_t *status) {
    struct strings advice = {0};
    advice_collect(status, &advice);
    text_warn_all(&advice);
    strings_free(&advice);
}

static void show(struct progress *progress, const json_t *status, bool last) {
    double elapsed = figure(status, "elapsed_s");
    struct screen_style style;
    if (ask_terminal(&style)) {
        show_panel(progress, status, style, last);
    } else if (last) {
        print_advice(status);
    } else if (elapsed - progress->logged_s >= LOG_EVERY_S) {
        print_line(stderr, status);
        progress->logged_s = elapsed;
    }
    if (last) {
        print_line(stdout, status);
        printf("The run is in %s\n", progress->dir);
    }
}

static bool save_reach(struct progress *progress, const json_t *status, struct error *err) {
    if (!progress->reach || progress->reach_edges == figure_coverage(status).hit)
        return true;
    progress->reach_edges = figure_coverage(status).hit;
    json_t *document = json_pack("{sO}", REACH_TABLE, progress->reach);
    bool saved = document_save(progress->dir, REACH_FILE, document, err);
    json_decref(document);
    return saved;
}

static bool save_sample(struct progress *progress, const json_t *status, struct error *err) {
    history_add(progress->history, status);
    return history_save(progress->dir, progress->history, err) &&
           afl_save_plot(progress->dir, status, progress->history, err) &&
           save_reach(progress, status, err);
}

bool progress_update(struct progress *progress, json_t *stats, bool last, struct error *err) {
    json_t *status = progress->status;
    json_object_update(status, stats);
    if (last)
        json_object_set_new(status, "finding_table", findings_tabulate(progress->dir));
    bool due = last || history_is_due(progress->history, figure(status, "elapsed_s"));
    bool saved = (!due || save_sample(progress, status, err)) &&
                 afl_save_stats(progress->dir, status, (uint64_t)time(NULL), err);
    if (saved)
        show(progress, status, last);
    return saved;
}

void progress_say(struct progress *progress, const char *news) {
    struct screen_style style;
    bool redraw = progress->panel_shown && ask_terminal(&style);
    hide_panel(progress);
    fprintf(stderr, "%s\n", news);
    /* Most news is of a finding. */
    json_object_set_new(progress->status, "finding_table", findings_tabulate(progress->dir));
    if (redraw)
        show_panel(progress, progress->status, style, false);
}
