#include "report/screen.h"

#include "base/text.h"
#include "base/vec.h"
#include "report/advice.h"
#include "report/figures.h"
#include "report/history.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_COLUMNS = 100,
    TREND_COLUMN = 56,
    RECENT_S = 5,
    BAR_COLUMNS = 10,
    STATE_FIGURE_COLUMNS = 48,
    MAX_STATE_ROWS = 12,
    MAX_FINDING_ROWS = 4,
};

/* As the terminal numbers them. */
enum text_attribute { PLAIN = 0, BOLD = 1, DIM = 2, RED = 31, GREEN = 32, YELLOW = 33, CYAN = 36 };

/* Cuts off what would pass the right edge or the bottom. */
struct screen_writer {
    struct screen_style style;
    struct buf text;
    unsigned column;
    unsigned row;
};

/* Writes trusted UTF-8 up to a column. */
static void put_until(struct screen_writer *writer, enum text_attribute attribute, const char *text,
                      unsigned edge) {
    if (writer->row >= writer->style.rows)
        return;
    bool coloured = attribute != PLAIN && writer->style.colour;
    if (coloured)
        buf_printf(&writer->text, "\033[%dm", attribute);
    for (; *text; text++) {
        bool begins = (*text & 0xc0) != 0x80;
        if (begins && writer->column >= MIN(edge, writer->style.columns))
            break;
        writer->column += begins;
        buf_add_byte(&writer->text, (uint8_t)*text);
    }
    if (coloured)
        buf_add_text(&writer->text, "\033[m");
}

PRINTF(3, 4)
static void put(struct screen_writer *writer, enum text_attribute attribute, const char *format,
                ...) {
    char text[4 * MAX_COLUMNS];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    put_until(writer, attribute, text, MAX_COLUMNS);
}

static void put_name(struct screen_writer *writer, enum text_attribute attribute, const char *name,
                     unsigned edge) {
    struct buf safe = {0};
    label_add_name(&safe, name, writer->style.unicode ? "→" : "->");
    put_until(writer, attribute, buf_text(&safe), edge);
    buf_free(&safe);
}

static void pad(struct screen_writer *writer, unsigned column) {
    put(writer, PLAIN, "%*s", (int)(column - MIN(column, writer->column)), "");
}

static void end_line(struct screen_writer *writer) {
    if (writer->row < writer->style.rows) {
        buf_add_byte(&writer->text, '\n');
        writer->row++;
    }
    writer->column = 0;
}

static double rate_at(const json_t *history, double time, double span) {
    const json_t *to = history_at(history, time);
    const json_t *from = history_at(history, figure(to, "elapsed_s") - MAX(span, 0.001));
    double seconds = figure(to, "elapsed_s") - figure(from, "elapsed_s");
    return seconds > 0 ? MAX(figure(to, "execs") - figure(from, "execs"), 0.0) / seconds : 0;
}

/* The whole run so far, in the rest of the line. Edges rise from where the first sample has them,
 * since the seeds' share would flatten all else. */
static void put_trend(struct screen_writer *writer, const json_t *history, double elapsed,
                      bool of_edges) {
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const marks[] = {"_", ".", ",", "-", "=", "+", "*", "#"};
    pad(writer, MAX(writer->column + 1, (unsigned)TREND_COLUMN));
    size_t count = MIN(json_array_size(history), (size_t)(writer->style.columns - writer->column));
    double floor = figure(history_start(history), "edges"), values[MAX_COLUMNS], top = 0;
    for (size_t i = 0; i < count; i++) {
        double time = elapsed * (double)(i + 1) / (double)count;
        values[i] = of_edges ? MAX(figure(history_at(history, time), "edges") - floor, 0.0)
                             : rate_at(history, time, elapsed / (double)count);
        top = MAX(top, values[i]);
    }
    struct buf trend = {0};
    for (size_t i = 0; i < count; i++) {
        size_t level = (size_t)(figure_share(values[i], top) * 7 + 0.5);
        buf_add_text(&trend, writer->style.unicode ? blocks[level] : marks[level]);
    }
    put_until(writer, of_edges ? GREEN : CYAN, buf_text(&trend), MAX_COLUMNS);
    buf_free(&trend);
}

static void draw_title(struct screen_writer *writer, const json_t *status) {
    const char *program = json_string_value(json_array_get(json_object_get(status, "command"), 0));
    double jobs = figure(status, "jobs");
    put_name(writer, BOLD, program ? basename(program) : "backtalk", writer->style.columns / 2);
    put(writer, PLAIN, "  %s  ", label_duration(figure(status, "elapsed_s")).text);
    put_name(writer, DIM, document_text(status, "executor"), MAX_COLUMNS);
    put(writer, DIM, ", %.0f job%s", jobs, PLURAL(jobs));
    if (json_is_number(json_object_get(status, "stability")))
        put(writer, DIM, ", %.1f%% stable", 100 * figure(status, "stability"));
    end_line(writer);
}

static void draw_totals(struct screen_writer *writer, const json_t *status, const json_t *history) {
    double elapsed = figure(status, "elapsed_s");
    struct covered covered = figure_coverage(status);
    put(writer, DIM, "Speed     ");
    put(writer, BOLD, "%s/s", label_count(rate_at(history, elapsed, RECENT_S)).text);
    put(writer, PLAIN, ", %s cases in all", label_count(figure(status, "execs")).text);
    put_trend(writer, history, elapsed, false);
    end_line(writer);

    if (covered.unit) {
        const json_t *earlier = history_at(history, elapsed - 60);
        earlier = figure(earlier, "execs") > 0 ? earlier : history_start(history);
        put(writer, DIM, "Coverage  ");
        put(writer, BOLD, "%.0f %s", covered.hit, covered.unit);
        if (covered.total > 0)
            put(writer, PLAIN, " (%.1f%%)", 100 * figure_share(covered.hit, covered.total));
        put(writer, PLAIN, ", %+.0f in %s", covered.hit - figure(earlier, "edges"),
            label_duration(elapsed - figure(earlier, "elapsed_s")).text);
        put_trend(writer, history, elapsed, true);
        end_line(writer);
    }

    put(writer, DIM, "Corpus    ");
    put(writer, PLAIN, "%.0f conversations, the last new one %s ago", figure(status, "corpus"),
        label_duration(elapsed - figure(status, "last_find_s")).text);
    end_line(writer);
}

static void draw_state(struct screen_writer *writer, const json_t *state, double total_s,
                       unsigned name_end) {
    double share = figure_share(figure(state, "time_s"), total_s);
    put_name(writer, PLAIN, document_text(state, "name"), name_end - 1);
    pad(writer, name_end);
    put(writer, PLAIN, "%3.0f%% ", 100 * share);
    for (unsigned i = 0; i < BAR_COLUMNS && i + 0.05 < share * BAR_COLUMNS; i++)
        put(writer, CYAN, "%s", writer->style.unicode ? "━" : "=");
    pad(writer, name_end + 5 + BAR_COLUMNS);
    put(writer, PLAIN, "%8s", label_count(figure(state, "execs")).text);
    put(writer, PLAIN, "%8s", label_count(figure(state, "edges")).text);
    put(writer, PLAIN, "%8s", label_count(figure(state, "finds")).text);
    put(writer, figure(state, "crashes") > 0 ? RED : DIM, "%9s",
        label_count(figure(state, "crashes")).text);
    end_line(writer);
}

static void draw_states(struct screen_writer *writer, const json_t *status, unsigned room) {
    enum { FRAME_ROWS = 2, MIN_NAME_COLUMNS = 16 };
    const json_t *states = json_object_get(status, "state_table");
    if (room <= FRAME_ROWS || !json_array_size(states))
        return;
    unsigned name_end =
        MAX(writer->style.columns, (unsigned)STATE_FIGURE_COLUMNS + MIN_NAME_COLUMNS) -
        STATE_FIGURE_COLUMNS;
    json_t *busiest =
        figure_ranking(states, "time_s", MIN(room - FRAME_ROWS, (unsigned)MAX_STATE_ROWS));
    end_line(writer);
    put(writer, DIM, "State");
    if (json_array_size(busiest) < json_array_size(states))
        put(writer, DIM, " (%zu of %zu)", json_array_size(busiest), json_array_size(states));
    pad(writer, name_end);
    put(writer, DIM, "%-*s%8s%8s%8s%9s", 5 + BAR_COLUMNS, "Time", "Cases",
        figure_coverage_title(status), "Finds", "Crashes");
    end_line(writer);
    for (size_t i = 0; i < json_array_size(busiest); i++)
        draw_state(writer, json_array_get(busiest, i), figure_sum(states, "time_s"), name_end);
    json_decref(busiest);
}

static void draw_findings(struct screen_writer *writer, const json_t *findings) {
    json_t *latest = figure_ranking(findings, "found_s", MAX_FINDING_ROWS);
    end_line(writer);
    put(writer, DIM, "Findings  ");
    if (json_array_size(findings))
        put(writer, BOLD, "%zu", json_array_size(findings));
    else
        put(writer, PLAIN, "none");
    if (json_array_size(findings) > MAX_FINDING_ROWS)
        put(writer, PLAIN, ", the latest first");
    end_line(writer);
    for (size_t i = 0; i < json_array_size(latest); i++) {
        const json_t *finding = json_array_get(latest, i);
        bool known = json_is_true(json_object_get(finding, "known"));
        put(writer, PLAIN, "%8s  ", label_duration(figure(finding, "found_s")).text);
        put_name(writer, figure_is_open(finding) ? RED : DIM,
                 known ? "known" : document_text(finding, "status"), 21);
        pad(writer, 22);
        put_name(writer, PLAIN, document_text(finding, "summary"), MAX_COLUMNS);
        end_line(writer);
    }
    json_decref(latest);
}

static void draw_wrapped(struct screen_writer *writer, const char *heading, const char *text) {
    enum { INDENT = 10 };
    put(writer, YELLOW, "%s", heading);
    for (int len; (len = (int)strcspn(text += *text == ' ', " ")); text += len) {
        if (writer->column > INDENT && writer->column + 1 + (unsigned)len > writer->style.columns)
            end_line(writer);
        pad(writer, MAX(writer->column + 1, (unsigned)INDENT));
        put(writer, PLAIN, "%.*s", len, text);
    }
    end_line(writer);
}

static void draw_advice(struct screen_writer *writer, const json_t *status) {
    struct strings advice = {0};
    advice_collect(status, &advice);
    VEC_EACH (text, &advice)
        draw_wrapped(writer, "Warning", *text);
    strings_free(&advice);
}

static void draw_news(struct screen_writer *writer, const json_t *status) {
    draw_findings(writer, json_object_get(status, "finding_table"));
    draw_advice(writer, status);
}

unsigned screen_render(struct buf *out, const json_t *status, const json_t *history,
                       struct screen_style style) {
    style.columns = MIN(style.columns, (unsigned)MAX_COLUMNS);
    struct screen_writer writer = {.style = style}, measured = writer;
    draw_news(&measured, status); /* to learn how many rows are left for the states */
    buf_free(&measured.text);

    draw_title(&writer, status);
    draw_totals(&writer, status, history);
    draw_states(&writer, status, style.rows - MIN(style.rows, writer.row + measured.row));
    draw_news(&writer, status);
    buf_add(out, buf_view(&writer.text));
    buf_free(&writer.text);
    return writer.row;
}
