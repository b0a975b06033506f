#include "report/drawings.h"
#include "report/figures.h"
#include "report/html.h"

enum { MAX_FILES = 30, MAX_FUNCTIONS = 400, FILE_CHARACTERS = 20 };

static void add_edges(json_t *row, double edges) {
    json_object_set_new(row, "edges", json_real(figure(row, "edges") + edges));
}

/* Rows with a `name`, their `functions`, and the `edges` of each and all. */
static json_t *group_by_file(const json_t *functions) {
    json_t *files = json_array(), *by_name = json_object();
    for (size_t i = 0; i < json_array_size(functions); i++) {
        json_t *function = json_copy(json_array_get(functions, i));
        const char *name = document_text(function, "file"), *state = NULL;
        json_t *file = json_object_get(by_name, name), *count = NULL;
        if (!file) {
            file = json_pack("{ss s[]}", "name", name, "functions");
            json_object_set(by_name, name, file);
            json_array_append_new(files, file);
        }
        json_t *by_state = json_object_get(function, "edges_by_state");
        json_object_foreach(by_state, state, count) {
            add_edges(function, figure(by_state, state));
        }
        add_edges(file, figure(function, "edges"));
        json_array_append_new(json_object_get(file, "functions"), function);
    }
    json_decref(by_name);
    return files;
}

static void draw_function(struct buf *out, const json_t *function, const json_t *palette,
                          double full_width) {
    double by_colour[HTML_COLOURS + 1] = {0};
    json_t *by_state = json_object_get(function, "edges_by_state"), *count = NULL;
    const char *state = NULL;
    buf_printf(out, "<b style='width:%.2f%%' title='",
               100 * figure_share(figure(function, "edges"), full_width));
    html_text(out, document_text(function, "name"));
    json_object_foreach(by_state, state, count) {
        by_colour[html_colour(palette, state)] += figure(by_state, state);
        buf_printf(out, "&#10;%.0f from ", figure(by_state, state));
        html_text(out, state);
    }
    buf_add_text(out, "'>");
    for (size_t colour = 0; colour < COUNT_OF(by_colour); colour++)
        if (by_colour[colour] > 0)
            buf_printf(out, "<i class=c%zu style='flex:%.0f'></i>", colour, by_colour[colour]);
    buf_add_text(out, "</b>");
}

void draw_code_map(struct buf *out, const json_t *functions, const json_t *palette) {
    json_t *files = group_by_file(functions);
    json_t *largest = figure_ranking(files, "edges", MAX_FILES);
    for (size_t i = 0; i < json_array_size(largest); i++) {
        const json_t *file = json_array_get(largest, i);
        buf_add_text(out, "<div class=file><span>");
        html_short_text(out, document_text(file, "name"), FILE_CHARACTERS);
        buf_printf(out, " <small class=note>%.0f</small></span><div>", figure(file, "edges"));
        json_t *ranking =
            figure_ranking(json_object_get(file, "functions"), "edges", MAX_FUNCTIONS);
        for (size_t j = 0; j < json_array_size(ranking); j++)
            draw_function(out, json_array_get(ranking, j), palette, figure_max(largest, "edges"));
        json_decref(ranking);
        buf_add_text(out, "</div></div>\n");
    }
    if (json_array_size(files) > MAX_FILES)
        buf_printf(out, "<p class=note>And %zu files of which less was reached.</p>\n",
                   json_array_size(files) - MAX_FILES);
    json_decref(largest);
    json_decref(files);
}
