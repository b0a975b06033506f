#include "report/reach.h"

#include "base/map.h"
#include "base/text.h"
#include "binary/symbol_cache.h"

enum { PAGE_BYTES = 4096, MAX_ROWS = 8192, MAX_NAME_BYTES = 200 };

struct reach {
    struct symbol_cache symbols;
    json_t *table;
    struct map row_by_name;
};

struct reach *reach_new(void) {
    struct reach *reach = NEW(struct reach);
    reach->table = json_array();
    return reach;
}

void reach_free(struct reach *reach) {
    if (!reach)
        return;
    symbol_cache_free(&reach->symbols);
    map_free(&reach->row_by_name);
    json_decref(reach->table);
    free(reach);
}

static const struct code_location *locate(struct reach *reach, const char *module,
                                          uint64_t offset) {
    const struct code_location *place =
        symbols_locate(symbol_cache_get(&reach->symbols, module, SYMBOLS_LINES), offset);
    while (place->caller)
        place = place->caller;
    return place;
}

static json_t *printable(const char *text) {
    struct buf safe = {0};
    text_escape_line(&safe, view_slice(view_of_text(text), 0, MAX_NAME_BYTES));
    json_t *string = json_string(buf_text(&safe));
    buf_free(&safe);
    return string;
}

/* NULL once the table is full. */
static json_t *find_row(struct reach *reach, const char *name, const char *file) {
    uint64_t key = view_hash(view_of_text(name), view_hash(view_of_text(file), 0));
    size_t rows = json_array_size(reach->table);
    if (rows < MAX_ROWS && map_add(&reach->row_by_name, key, (uint32_t)rows))
        json_array_append_new(reach->table, json_pack("{so so s{}}", "name", printable(name),
                                                      "file", printable(file), "edges_by_state"));
    const uint32_t *index = map_find(&reach->row_by_name, key);
    return index ? json_array_get(reach->table, *index) : NULL;
}

void reach_add(struct reach *reach, const char *module, uint64_t offset, const char *state) {
    const struct code_location *place = locate(reach, module, offset);
    char *page = xprintf("0x%llx", (unsigned long long)(offset - offset % PAGE_BYTES));
    json_t *row = find_row(reach, place->function ? place->function : page,
                           basename(place->file ? place->file : module));
    json_t *edges = json_object_get(row, "edges_by_state");
    json_object_set_new(edges, state, json_integer((json_int_t)document_count(edges, state) + 1));
    free(page);
}

json_t *reach_table(const struct reach *reach) {
    return reach->table;
}
