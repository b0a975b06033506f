#include "binary/sweep.h"

void sweep_init(struct sweep *sweep, const struct image *image) {
    *sweep = (struct sweep){.image = image, .marks = xcalloc(image->code.bytes.len, 1)};
    calls_init(&sweep->calls, image, NULL);
}

void sweep_free(struct sweep *sweep) {
    free(sweep->marks);
    VEC_FREE(&sweep->exits);
    map_free(&sweep->referenced);
    calls_free(&sweep->calls);
}

static bool is_exit(const struct sweep *sweep, const struct instruction *instruction) {
    return instruction->transfer == TRANSFER_CALL
               ? calls_import_never_returns(&sweep->calls, instruction)
               : instruction->transfer != TRANSFER_NONE;
}

static enum exit_kind kind_of(const struct instruction *instruction, struct jump_table table) {
    if (instruction->transfer == TRANSFER_BRANCH)
        return EXIT_BRANCH;
    if (instruction->transfer == TRANSFER_JUMP && instruction->target)
        return EXIT_JUMP;
    return table.offset ? EXIT_TABLE : EXIT_STOP;
}

bool sweep_function(struct sweep *sweep, const struct function *function) {
    uint8_t *marks = sweep->marks + (function->offset - sweep->image->code.offset);
    size_t exits_before = sweep->exits.len;
    struct switch_finder switches = {0};
    struct instruction step;
    uint32_t comparison = 0;
    bool leads = true, reachable = true;
    for (uint32_t at = 0; at < function->size; at += step.decoded.length) {
        if (!instruction_read(sweep->image, function->offset + at, &step) ||
            step.decoded.length > function->size - at) {
            memset(marks, 0, at);
            sweep->exits.len = exits_before;
            return false;
        }
        marks[at] = MARK_INSTRUCTION;
        if (!reachable && instruction_is_padding(&step))
            continue;
        marks[at] |= leads ? MARK_LEADER : 0;

        struct jump_table table = switch_finder_step(&switches, sweep->image, &step);
        if (table.offset)
            map_add(&sweep->referenced, table.offset, 0);
        if (step.decoded.mnemonic == ZYDIS_MNEMONIC_LEA)
            map_add(&sweep->referenced, step.relative, 0);
        leads = is_exit(sweep, &step);
        if (leads)
            VEC_PUSH(&sweep->exits,
                     (struct exit){step.offset, step.end, kind_of(&step, table), step.target, table,
                                   comparison, step.decoded.raw.prefix_count > 0});
        comparison = step.decoded.mnemonic == ZYDIS_MNEMONIC_CMP ? step.offset : 0;
        reachable = !leads || step.transfer == TRANSFER_BRANCH;
    }
    return true;
}
