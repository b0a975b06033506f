#include "campaign/unstable.h"

#include "base/text.h"

enum { MAX_ROWS = 20, MAX_NAME_BYTES = 200 };

void unstable_free(struct unstable *unstable) {
    symbol_cache_free(&unstable->symbols);
    json_decref(unstable->places);
}

static void name_edge(struct unstable *unstable, const struct executor *executor, uint32_t edge,
                      struct buf *name) {
    struct edge_site site = executor_edge_site(executor, edge);
    const char *path = executor_module_path(executor, site.module);
    if (!path || executor_target(executor)->coverage == COVERAGE_AFL) {
        buf_add_text(name, "(no place is known)");
        return;
    }
    struct symbols *symbols = symbol_cache_get(&unstable->symbols, path, SYMBOLS_NAMES);
    const char *function = symbols_locate(symbols, site.to)->function;
    text_escape_line(
        name, view_slice(view_of_text(function ? function : basename(path)), 0, MAX_NAME_BYTES));
    if (!function)
        buf_printf(name, "+0x%x", site.to);
}

json_t *unstable_table(struct unstable *unstable, const struct executor *executor,
                       const uint32_t *edges, size_t count) {
    if (!unstable->places)
        unstable->places = json_object();
    struct buf text = {0};
    for (; unstable->located < count; text.len = 0) {
        name_edge(unstable, executor, edges[unstable->located++], &text);
        json_int_t before = json_integer_value(json_object_get(unstable->places, buf_text(&text)));
        json_object_set_new(unstable->places, buf_text(&text), json_integer(before + 1));
    }
    buf_free(&text);

    json_t *table = json_array(), *number;
    const char *name;
    json_object_foreach(unstable->places, name, number) {
        size_t at = json_array_size(table);
        while (at && json_integer_value(json_object_get(json_array_get(table, at - 1), "edges")) <
                         json_integer_value(number))
            at--;
        if (at < MAX_ROWS)
            json_array_insert_new(table, at, json_pack("{ss sO}", "name", name, "edges", number));
        json_array_remove(table, MAX_ROWS);
    }
    return table;
}
