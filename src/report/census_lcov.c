/* A line counts as run if a block with code of it was entered. Every count is 0 or 1. */
#include "base/map.h"
#include "binary/symbols.h"
#include "report/census.h"

enum fact_kind { FACT_FUNCTION, FACT_BRANCH, FACT_LINE };

/* Something to be said of a line. The same line's facts from several places are merged. */
struct fact {
    uint32_t file, line;
    enum fact_kind kind;
    uint32_t item; /* a function's name, or a branch's edge */
    bool reached;  /* for a branch, its block */
    bool hit;
};

struct lcov_row {
    uint32_t offset, file, line, order;
};

struct lcov_writer {
    struct strings texts; /* names of files and functions */
    struct map by_text;
    VEC(struct fact) facts;
    uint32_t edges_before;

    const struct census_module *module;
    VEC(struct lcov_row) rows;
};

static uint32_t intern(struct lcov_writer *writer, const char *text) {
    uint64_t key = view_hash(view_of_text(text), 0);
    if (map_add(&writer->by_text, key, (uint32_t)writer->texts.len)) {
        char *copy = xstrdup(text);
        for (char *at = copy; *at; at++)
            *at = (uint8_t)*at < ' ' ? '?' : *at;
        strings_take(&writer->texts, copy);
    }
    return *map_find(&writer->by_text, key);
}

static void add_row(void *context, uint64_t offset, const char *file, unsigned line) {
    struct lcov_writer *writer = context;
    const struct flow *flow = &writer->module->flow;
    const struct block *block = flow_find(flow, offset);
    if (!block)
        return;
    struct lcov_row row = {(uint32_t)offset, intern(writer, file), line,
                           (uint32_t)writer->rows.len};
    VEC_PUSH(&writer->rows, row);
    VEC_PUSH(&writer->facts,
             (struct fact){row.file, line, FACT_LINE,
                           .hit = writer->module->blocks[block - flow->blocks.items].entered});
}

static int compare(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int by_offset(const void *a, const void *b) {
    const struct lcov_row *first = a, *second = b;
    return compare(first->offset, second->offset) ?: compare(first->order, second->order);
}

/* The index of the first row at or after the offset. */
static size_t rows_from(const struct lcov_writer *writer, uint32_t offset) {
    size_t low = 0;
    for (size_t high = writer->rows.len; low < high;) {
        size_t middle = (low + high) / 2;
        if (writer->rows.items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_branches(struct lcov_writer *writer, const struct function *function,
                         size_t *next_edge) {
    const struct census_module *module = writer->module;
    const struct flow *flow = &module->flow;
    size_t first_row = rows_from(writer, function->offset);
    for (; *next_edge < flow->edges.len; ++*next_edge) {
        const struct edge *edge = &flow->edges.items[*next_edge];
        if (edge->from >= function->first_block + function->block_count)
            return;
        size_t after = rows_from(writer, flow->blocks.items[edge->from].end);
        if (edge->kind == EDGE_ALWAYS || after == first_row)
            continue;
        const struct lcov_row *row = &writer->rows.items[after - 1];
        VEC_PUSH(&writer->facts,
                 (struct fact){row->file, row->line, FACT_BRANCH,
                               writer->edges_before + (uint32_t)*next_edge,
                               module->blocks[edge->from].entered, census_edge(module, edge)});
    }
}

static void add_function(struct lcov_writer *writer, struct symbols *symbols,
                         const struct function *function) {
    size_t index = rows_from(writer, function->offset);
    const struct lcov_row *row = &writer->rows.items[index];
    if (function->fragment || index == writer->rows.len || row->offset != function->offset)
        return;
    const struct code_location *place = symbols_locate_outermost(symbols, function->offset);
    if (place->function)
        VEC_PUSH(&writer->facts,
                 (struct fact){row->file, row->line, FACT_FUNCTION, intern(writer, place->function),
                               .hit = census_function(writer->module, function)});
}

static void add_module(struct lcov_writer *writer, const struct census_module *module) {
    struct symbols *symbols = symbols_open(module->path, SYMBOLS_LINES);
    writer->module = module;
    writer->rows.len = 0;
    symbols_each_line(symbols, add_row, writer);
    if (writer->rows.len) {
        qsort(writer->rows.items, writer->rows.len, sizeof *writer->rows.items, by_offset);
        size_t next_edge = 0;
        VEC_EACH (function, &module->flow.functions) {
            add_function(writer, symbols, function);
            add_branches(writer, function, &next_edge);
        }
    }
    writer->edges_before += (uint32_t)module->flow.edges.len;
    symbols_free(symbols);
}

/* LCOV knows a function by its name alone, so clones and overloads are one. */
static int by_subject(const void *a, const void *b) {
    const struct fact *first = a, *second = b;
    return compare(first->file, second->file)
               ?: compare(first->kind, second->kind)
               ?: compare(first->kind == FACT_FUNCTION ? 0 : first->line, second->kind == FACT_FUNCTION ? 0 : second->line)
               ?: compare(first->item, second->item);
}

static void merge_facts(struct lcov_writer *writer) {
    struct fact *facts = writer->facts.items;
    size_t kept = 0;
    if (facts)
        qsort(facts, writer->facts.len, sizeof *facts, by_subject);
    VEC_EACH (fact, &writer->facts) {
        if (kept && by_subject(&facts[kept - 1], fact) == 0) {
            facts[kept - 1].hit |= fact->hit;
            facts[kept - 1].line = MIN(facts[kept - 1].line, fact->line);
        } else {
            facts[kept++] = *fact;
        }
    }
    writer->facts.len = kept;
}

/* Writes the facts of one file and kind, and gives the first that is not one of them. */
static const struct fact *write_kind(const struct lcov_writer *writer, const struct fact *first,
                                     struct buf *out) {
    static const char *const totals[] = {"FN", "BR", "L"};
    const struct fact *fact = first, *end = writer->facts.items + writer->facts.len;
    size_t hit = 0, on_line = 0;
    for (; fact < end && fact->file == first->file && fact->kind == first->kind; fact++) {
        on_line = fact > first && fact[-1].line == fact->line ? on_line + 1 : 0;
        hit += fact->hit;
        if (fact->kind == FACT_FUNCTION) {
            const char *name = writer->texts.items[fact->item];
            buf_printf(out, "FN:%u,%s\nFNDA:%d,%s\n", fact->line, name, fact->hit, name);
        } else if (fact->kind == FACT_BRANCH) {
            buf_printf(out, "BRDA:%u,0,%zu,%s\n", fact->line, on_line,
                       fact->hit       ? "1"
                       : fact->reached ? "0"
                                       : "-");
        } else {
            buf_printf(out, "DA:%u,%d\n", fact->line, fact->hit);
        }
    }
    buf_printf(out, "%sF:%td\n%sH:%zu\n", totals[first->kind], fact - first, totals[first->kind],
               hit);
    return fact;
}

size_t census_format_lcov(const struct census *census, struct buf *out) {
    struct lcov_writer writer = {0};
    VEC_EACH (module, &census->modules)
        add_module(&writer, *module);
    merge_facts(&writer);

    size_t files = 0;
    for (size_t at = 0; at < writer.facts.len; files++) {
        uint32_t file = writer.facts.items[at].file;
        buf_printf(out, "TN:\nSF:%s\n", writer.texts.items[file]);
        while (at < writer.facts.len && writer.facts.items[at].file == file)
            at = (size_t)(write_kind(&writer, &writer.facts.items[at], out) - writer.facts.items);
        buf_add_text(out, "end_of_record\n");
    }
    strings_free(&writer.texts);
    map_free(&writer.by_text);
    VEC_FREE(&writer.facts);
    VEC_FREE(&writer.rows);
    return files;
}
