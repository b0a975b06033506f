#include "binary/flow.h"

#include "binary/sweep.h"

enum { MAX_CASES = 4096 };

/* Until all blocks are known, an edge's `to` is an offset. */
struct flow_builder {
    struct flow *flow;
    struct sweep sweep;
    VEC(uint32_t) targets;
    struct map seen;
};

static uint8_t *mark_at(const struct sweep *sweep, uint64_t offset) {
    struct extent code = sweep->image->code;
    return extent_has(code, offset) && sweep->marks[offset - code.offset]
               ? &sweep->marks[offset - code.offset]
               : NULL;
}

/* Nothing says how long a table is. It ends where other data begins, or at the first entry that
 * leads to no instruction. */
static void list_cases(struct flow_builder *builder, const struct exit *exit) {
    const struct sweep *sweep = &builder->sweep;
    uint64_t target;
    map_clear(&builder->seen);
    for (size_t i = 0; i < MAX_CASES && jump_table_read(sweep->image, exit->table, i, &target);
         i++) {
        if (!mark_at(sweep, target) ||
            (i && map_find(&sweep->referenced, jump_table_entry(exit->table, i))))
            return;
        if (map_add(&builder->seen, target, 0))
            VEC_PUSH(&builder->targets, (uint32_t)target);
    }
}

/* The instructions that the exit can jump to. */
static void list_targets(struct flow_builder *builder, const struct exit *exit) {
    builder->targets.len = 0;
    if (exit->kind == EXIT_TABLE)
        list_cases(builder, exit);
    else if (exit->kind != EXIT_STOP && mark_at(&builder->sweep, exit->target))
        VEC_PUSH(&builder->targets, exit->target);
}

static void add_edge(struct flow *flow, uint32_t to, enum edge_kind kind) {
    VEC_PUSH(&flow->edges, (struct edge){(uint32_t)flow->blocks.len - 1, to, kind});
}

/* Ends the newest block. */
static void add_exit(struct flow_builder *builder, const struct exit *exit) {
    struct flow *flow = builder->flow;
    struct block *block = &flow->blocks.items[flow->blocks.len - 1];
    block->end = exit->end;
    list_targets(builder, exit);
    VEC_EACH (target, &builder->targets)
        add_edge(flow, *target,
                 exit->kind == EXIT_BRANCH ? EDGE_TAKEN
                 : exit->kind == EXIT_JUMP ? EDGE_ALWAYS
                                           : EDGE_CASE);
    if (exit->kind == EXIT_BRANCH) {
        if (!exit->prefixed) {
            block->branch = exit->offset;
            block->comparison = exit->comparison >= block->offset ? exit->comparison : 0;
        }
        add_edge(flow, exit->end, EDGE_NOT_TAKEN);
    }
}

static void add_blocks(struct flow_builder *builder, struct function *function, size_t *next_exit) {
    struct flow *flow = builder->flow;
    const struct sweep *sweep = &builder->sweep;
    const uint8_t *marks = mark_at(sweep, function->offset);
    uint32_t end = function->offset + function->size;
    function->first_block = (uint32_t)flow->blocks.len;
    bool open = false;
    for (uint32_t at = function->offset; at < end; at++) {
        if (marks[at - function->offset] & MARK_LEADER) {
            if (open) {
                flow->blocks.items[flow->blocks.len - 1].end = at;
                add_edge(flow, at, EDGE_ALWAYS);
            }
            VEC_PUSH(&flow->blocks, (struct block){.offset = at, .end = end});
            open = true;
        }
        if (*next_exit < sweep->exits.len && sweep->exits.items[*next_exit].offset == at) {
            add_exit(builder, &sweep->exits.items[(*next_exit)++]);
            open = false;
        }
    }
    function->block_count = (uint32_t)flow->blocks.len - function->first_block;
}

static void link_edges(struct flow *flow) {
    size_t kept = 0;
    VEC_EACH (edge, &flow->edges) {
        const struct block *to = flow_find(flow, edge->to);
        if (to)
            flow->edges.items[kept++] =
                (struct edge){edge->from, (uint32_t)(to - flow->blocks.items), edge->kind};
    }
    flow->edges.len = kept;
}

void flow_read(struct flow *flow, const struct image *image) {
    struct flow_builder builder = {.flow = flow};
    sweep_init(&builder.sweep, image);
    functions_find(image, &flow->functions);
    size_t kept = 0, next_exit = 0;
    VEC_EACH (function, &flow->functions)
        if (sweep_function(&builder.sweep, function))
            flow->functions.items[kept++] = *function;
    flow->functions.len = kept;

    VEC_EACH (exit, &builder.sweep.exits) {
        list_targets(&builder, exit);
        VEC_EACH (target, &builder.targets)
            *mark_at(&builder.sweep, *target) |= MARK_LEADER;
    }
    VEC_EACH (function, &flow->functions)
        add_blocks(&builder, function, &next_exit);
    link_edges(flow);

    sweep_free(&builder.sweep);
    VEC_FREE(&builder.targets);
    map_free(&builder.seen);
}

bool flow_load(struct flow *flow, const char *path, struct error *err) {
    struct image image;
    if (!image_open(&image, path, err))
        return false;
    flow_read(flow, &image);
    image_close(&image);
    return true;
}

void flow_free(struct flow *flow) {
    VEC_FREE(&flow->functions);
    VEC_FREE(&flow->blocks);
    VEC_FREE(&flow->edges);
}

const struct block *flow_find(const struct flow *flow, uint64_t offset) {
    size_t low = 0;
    for (size_t high = flow->blocks.len; low < high;) {
        size_t middle = (low + high) / 2;
        if (flow->blocks.items[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    bool holds = low < flow->blocks.len && flow->blocks.items[low].offset <= offset;
    return holds ? &flow->blocks.items[low] : NULL;
}
