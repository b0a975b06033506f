#include "report/drawings.h"
#include "report/figures.h"
#include "report/html.h"

#include <math.h>

enum { WIDTH = 960, HEIGHT = 300, LEFT = 50, RIGHT = 936, TOP = 16, BOTTOM = 274, MAX_TICKS = 6 };

struct scale {
    double seconds;
    double edges;
};

static double x_of(struct scale scale, double seconds) {
    return LEFT + (RIGHT - LEFT) * figure_share(seconds, scale.seconds);
}

static double y_of(struct scale scale, double edges) {
    return BOTTOM - (BOTTOM - TOP) * figure_share(edges, scale.edges);
}

static double round_count(double least) {
    double power = pow(10, floor(log10(MAX(least, 1.0))));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static double round_seconds(double least) {
    static const double steps[] = {1,   2,   5,    10,   15,   30,    60,   120,
                                   300, 600, 1800, 3600, 7200, 21600, 43200};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] >= least)
            return steps[i];
    return 86400 * round_count(least / 86400);
}

static struct scale begin_chart(struct buf *out, const char *label, double seconds, double edges) {
    double rise = round_count(edges / MAX_TICKS), run = round_seconds(seconds / MAX_TICKS);
    struct scale scale = {seconds, rise * MAX(ceil(edges / rise), 1.0)};
    buf_printf(out, "<svg viewBox='0 0 %d %d' role=img aria-label='%s'>\n", WIDTH, HEIGHT, label);
    for (int i = 0; i * rise <= scale.edges; i++)
        buf_printf(
            out, "<path class=grid d='M%d %.1fH%d'/><text x=%d y=%.1f text-anchor=end>%s</text>\n",
            LEFT, y_of(scale, i * rise), RIGHT, LEFT - 6, y_of(scale, i * rise) + 4,
            label_count(i * rise).text);
    for (int i = 0; i * run <= seconds; i++)
        buf_printf(out, "<text x=%.1f y=%d text-anchor=middle>%s</text>\n", x_of(scale, i * run),
                   BOTTOM + 18, label_duration(i * run).text);
    return scale;
}

/* The edges of the first `layers` states of the palette, or beyond those of all. */
static double height_of(const json_t *sample, const json_t *palette, size_t layers) {
    const json_t *by_state = json_object_get(sample, "edges_by_state");
    double edges = 0;
    for (size_t i = 0; i < MIN(layers, json_array_size(palette)); i++)
        edges += figure(by_state, document_text(json_array_get(palette, i), "name"));
    return layers > json_array_size(palette) ? figure(sample, "edges")
                                             : MIN(edges, figure(sample, "edges"));
}

static void add_points(struct buf *out, struct scale scale, const json_t *history,
                       const json_t *palette, size_t layers) {
    for (size_t i = 0; i < json_array_size(history); i++) {
        const json_t *sample = json_array_get(history, i);
        buf_printf(out, " %.1f,%.1f", x_of(scale, figure(sample, "elapsed_s")),
                   y_of(scale, height_of(sample, palette, layers)));
    }
}

void draw_coverage(struct buf *out, const json_t *history, const json_t *palette,
                   const json_t *findings) {
    struct scale scale =
        begin_chart(out, "Edges over time, by state", figure_max(history, "elapsed_s"),
                    figure_max(history, "edges"));
    /* The tallest first, each painted over by the next. */
    for (size_t layers = json_array_size(palette) + 1; layers > 0; layers--) {
        buf_printf(out, "<polygon class='area c%zu' points='%.1f,%d",
                   layers > json_array_size(palette) ? (size_t)HTML_GREY : layers - 1,
                   x_of(scale, figure(json_array_get(history, 0), "elapsed_s")), BOTTOM);
        add_points(out, scale, history, palette, layers);
        buf_printf(out, " %d,%d'/>\n", RIGHT, BOTTOM);
    }
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        buf_printf(out, "<path class=mark d='M%.1f %dl-6 -11h12z'><title>",
                   x_of(scale, figure(finding, "found_s")), TOP - 2);
        html_text(out, document_text(finding, "summary"));
        buf_add_text(out, "</title></path>\n");
    }
    buf_add_text(out, "</svg>\n");
}

void draw_comparison(struct buf *out, const json_t *runs) {
    double seconds = 0, edges = 0;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *history = json_object_get(json_array_get(runs, i), "history");
        seconds = MAX(seconds, figure_max(history, "elapsed_s"));
        edges = MAX(edges, figure_max(history, "edges"));
    }
    struct scale scale = begin_chart(out, "Edges over time, by run", seconds, edges);
    for (size_t i = 0; i < json_array_size(runs); i++) {
        buf_printf(out, "<polyline class='line c%zu' points='", MIN(i, (size_t)HTML_GREY));
        add_points(out, scale, json_object_get(json_array_get(runs, i), "history"), NULL, 1);
        buf_add_text(out, "'/>\n");
    }
    buf_add_text(out, "</svg>\n");
}
