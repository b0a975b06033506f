/* States are laid out in layers, each below the one from which it was first entered. */
#include "report/drawings.h"
#include "report/figures.h"
#include "report/html.h"

enum {
    MAX_NODES = 30,
    NODES_PER_ROW = 6,
    WIDTH = 960,
    ROW_HEIGHT = 76,
    BOX_WIDTH = 140,
    BOX_HEIGHT = 40,
    NAME_CHARACTERS = 21,
};

struct drawn_state {
    const json_t *state;
    const struct drawn_state *origin; /* NULL for a root */
    size_t layer;
    double x, y; /* of the middle */
};

/* Each state is listed after the one from which it was first reached. */
struct drawn_graph {
    struct drawn_state nodes[MAX_NODES];
    size_t count;
};

static const json_t *find_state(const json_t *states, const char *name) {
    for (size_t i = 0; name && i < json_array_size(states); i++)
        if (strcmp(document_text(json_array_get(states, i), "name"), name) == 0)
            return json_array_get(states, i);
    return NULL;
}

static const struct drawn_state *find_node(const struct drawn_graph *graph, const char *name) {
    for (size_t i = 0; name && i < graph->count; i++)
        if (strcmp(document_text(graph->nodes[i].state, "name"), name) == 0)
            return &graph->nodes[i];
    return NULL;
}

/* Adds a state after those that lead to it, if there is room for them all. `waiting` counts the
 * states behind this one, which also ends a circle of origins. */
static const struct drawn_state *add_node(struct drawn_graph *graph, const json_t *states,
                                          const json_t *state, size_t waiting) {
    const struct drawn_state *present = find_node(graph, document_text(state, "name"));
    if (present || graph->count + waiting >= MAX_NODES)
        return present;
    const json_t *from = find_state(states, json_string_value(json_object_get(state, "origin")));
    const struct drawn_state *origin = from ? add_node(graph, states, from, waiting + 1) : NULL;
    if (from && !origin)
        return NULL;
    graph->nodes[graph->count] = (struct drawn_state){
        .state = state, .origin = origin, .layer = origin ? origin->layer + 1 : 0};
    return &graph->nodes[graph->count++];
}

/* A layer's nodes, in the order of their origins from left to right. */
static size_t list_layer(struct drawn_graph *graph, size_t layer, struct drawn_state **nodes) {
    size_t count = 0;
    for (struct drawn_state *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->layer != layer)
            continue;
        size_t at = count++;
        for (; at && node->origin && nodes[at - 1]->origin &&
               nodes[at - 1]->origin->x > node->origin->x;
             at--)
            nodes[at] = nodes[at - 1];
        nodes[at] = node;
    }
    return count;
}

/* Returns the number of rows. A chain of states winds through its rows, to save height. */
static size_t lay_out(struct drawn_graph *graph) {
    struct drawn_state *nodes[MAX_NODES];
    size_t rows = 0;
    bool is_chain = list_layer(graph, graph->count - 1, nodes) == 1;
    for (size_t i = 0; is_chain && i < graph->count; i++) {
        size_t row = i / NODES_PER_ROW, step = i % NODES_PER_ROW;
        size_t column = row % 2 ? NODES_PER_ROW - 1 - step : step;
        graph->nodes[i].x = (column + 0.5) * WIDTH / MIN(graph->count, (size_t)NODES_PER_ROW);
        graph->nodes[i].y = (row + 0.5) * ROW_HEIGHT;
        rows = row + 1;
    }
    for (size_t layer = 0, count; !is_chain && (count = list_layer(graph, layer, nodes)); layer++) {
        for (size_t i = 0; i < count; i++) {
            size_t column = i % NODES_PER_ROW;
            size_t across = MIN(count - (i - column), (size_t)NODES_PER_ROW);
            rows += column == 0;
            nodes[i]->x = (column + 0.5) * WIDTH / across;
            nodes[i]->y = (rows - 0.5) * ROW_HEIGHT;
        }
    }
    return rows;
}

static void draw_way(struct buf *out, const struct drawn_state *from,
                     const struct drawn_state *to) {
    if (!to || to == from)
        return;
    buf_printf(out, "<path class='way%s' marker-end='url(#tip)' d='",
               to->origin == from ? "" : " other");
    double across = to->x - from->x, down = to->y - from->y;
    if (down == 0 && across * across < 4.0 * BOX_WIDTH * BOX_WIDTH) {
        double side = across > 0 ? BOX_WIDTH / 2.0 : -BOX_WIDTH / 2.0;
        buf_printf(out, "M%.0f %.0fH%.0f'/>\n", from->x + side, from->y + side / 12, to->x - side);
        return;
    }
    double leave = down > 0 ? BOX_HEIGHT / 2.0 : -BOX_HEIGHT / 2.0;
    double enter = down >= 0 ? -BOX_HEIGHT / 2.0 : BOX_HEIGHT / 2.0;
    buf_printf(out, "M%.0f %.0fC%.0f %.0f %.0f %.0f %.0f %.0f'/>\n", from->x, from->y + leave,
               from->x, from->y + 2 * leave, to->x, to->y + 2 * enter, to->x, to->y + enter);
}

static void draw_node(struct buf *out, const struct drawn_state *node, const json_t *palette,
                      const char *unit) {
    const char *name = document_text(node->state, "name");
    double edges = figure(node->state, "edges"), crashes = figure(node->state, "crashes");
    buf_printf(out, "<g class='state c%zu' transform='translate(%.0f %.0f)'><title>",
               html_colour(palette, name), node->x, node->y);
    html_text(out, name);
    buf_printf(out, "</title><rect x=%d y=%d width=%d height=%d rx=8 /><text y=-3 font-size=%d>",
               -BOX_WIDTH / 2, -BOX_HEIGHT / 2, BOX_WIDTH, BOX_HEIGHT,
               strlen(name) > NAME_CHARACTERS - 4 ? 10 : 12);
    html_short_text(out, name, NAME_CHARACTERS);
    buf_printf(out, "</text><text y=13 font-size=10%s>%s %.*s", crashes > 0 ? " class=bad" : "",
               label_count(edges).text, (int)strlen(unit) - (edges == 1), unit);
    if (crashes > 0)
        buf_printf(out, ", %s crash%s", label_count(crashes).text, crashes == 1 ? "" : "es");
    buf_add_text(out, "</text></g>\n");
}

size_t draw_state_graph(struct buf *out, const json_t *run, const json_t *palette) {
    const json_t *states = json_object_get(run, "state_table");
    struct drawn_graph graph = {0};
    json_t *ranking = figure_ranking(states, "edges", MAX_NODES);
    for (size_t i = 0; i < json_array_size(ranking); i++)
        add_node(&graph, states, json_array_get(ranking, i), 0);
    json_decref(ranking);

    buf_printf(out,
               "<svg viewBox='0 0 %d %zu' role=img aria-label='The state graph'><marker id=tip "
               "refX=7 refY=3 markerWidth=7 markerHeight=6 orient=auto><path d='M0 0L7 3L0 6z'/>"
               "</marker>\n",
               WIDTH, lay_out(&graph) * ROW_HEIGHT);
    for (const struct drawn_state *node = graph.nodes; node < graph.nodes + graph.count; node++) {
        const json_t *next = json_object_get(node->state, "next");
        for (size_t i = 0; i < MIN(json_array_size(next), (size_t)MAX_NODES); i++) {
            const struct drawn_state *to =
                find_node(&graph, json_string_value(json_array_get(next, i)));
            if (to && to->origin != node)
                draw_way(out, node, to);
        }
        if (node->origin)
            draw_way(out, node->origin, node);
    }
    for (size_t i = 0; i < graph.count; i++)
        draw_node(out, &graph.nodes[i], palette, figure_coverage(run).unit ?: "edges");
    buf_add_text(out, "</svg>\n");
    return graph.count;
}
