#include "binary/sweep.h"

#include <Zydis/Zydis.h>

enum { REGISTERS = 16, MOD_REGISTER = 3, RM_SIB = 4, RM_RELATIVE = 5, NO_BASE = 5, TIMES_8 = 3 };
enum { OP_ADD_TO_RM = 0x01, OP_INDIRECT = 0xff };

/* A switch in position-independent code is `lea table(%rip), A; ...; add A, B; jmp *B`. */
struct cursor {
    struct sweep *sweep;
    ZydisDecodedInstruction instruction;
    uint32_t offset, end;
    uint32_t comparison; /* the instruction before, if it is one */
    uint32_t points_at[REGISTERS];
    uint32_t table_added_to[REGISTERS];
};

static void note_dead_end(void *context, const struct image_symbol *symbol) {
    static const char *const names[] = {
        "abort",         "exit",           "_exit",         "__assert_fail", "__stack_chk_fail",
        "longjmp",       "siglongjmp",     "__longjmp_chk", "pthread_exit",  "__cxa_throw",
        "__cxa_rethrow", "_Unwind_Resume", "err",           "errx"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(symbol->name, names[i]) == 0)
            map_add(context, symbol->offset, 0);
}

void sweep_init(struct sweep *sweep, const struct image *image) {
    *sweep = (struct sweep){.image = image, .marks = xcalloc(image->code.bytes.len, 1)};
    image_each_import(image, note_dead_end, &sweep->dead_ends);
}

void sweep_free(struct sweep *sweep) {
    free(sweep->marks);
    VEC_FREE(&sweep->exits);
    map_free(&sweep->referenced);
    map_free(&sweep->dead_ends);
}

static unsigned reg_of(const ZydisDecodedInstruction *instruction) {
    return instruction->raw.modrm.reg | instruction->raw.rex.R << 3;
}

static unsigned rm_of(const ZydisDecodedInstruction *instruction) {
    return instruction->raw.modrm.rm | instruction->raw.rex.B << 3;
}

/* Where an operand relative to the instruction pointer lies, or 0. */
static uint32_t relative_operand(const struct cursor *cursor) {
    const ZydisDecodedInstructionRaw *raw = &cursor->instruction.raw;
    bool relative = raw->modrm.mod == 0 && raw->modrm.rm == RM_RELATIVE;
    return relative ? cursor->end + (uint32_t)raw->disp.value : 0;
}

static uint32_t direct_target(const struct cursor *cursor) {
    return cursor->end + (uint32_t)cursor->instruction.raw.imm[0].value.s;
}

/* The pointer that a linker's stub, `[endbr64] [bnd] jmp *pointer(%rip)`, jumps through, or 0. */
static uint32_t pointer_behind_stub(struct extent code, uint32_t offset) {
    static const char *const starts[] = {"\xff\x25", "\xf3\x0f\x1e\xfa\xff\x25",
                                         "\xf3\x0f\x1e\xfa\xf2\xff\x25"};
    struct view stub = view_slice(code.bytes, offset - code.offset, SIZE_MAX);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct view start = view_of_text(starts[i]);
        uint32_t distance;
        if (view_starts_with(stub, start) && stub.len >= start.len + sizeof distance) {
            memcpy(&distance, stub.data + start.len, sizeof distance);
            return offset + (uint32_t)(start.len + sizeof distance) + distance;
        }
    }
    return 0;
}

static bool call_returns(const struct cursor *cursor) {
    uint32_t pointer = cursor->instruction.opcode == OP_INDIRECT
                           ? relative_operand(cursor)
                           : pointer_behind_stub(cursor->sweep->image->code, direct_target(cursor));
    return !pointer || !map_find(&cursor->sweep->dead_ends, pointer);
}

static bool leave(const struct cursor *cursor, enum exit_kind kind, uint32_t target) {
    VEC_PUSH(&cursor->sweep->exits,
             (struct exit){cursor->offset, cursor->end, target, kind, cursor->comparison,
                           cursor->instruction.raw.prefix_count > 0});
    return true;
}

static bool leave_indirectly(const struct cursor *cursor) {
    const ZydisDecodedInstructionRaw *raw = &cursor->instruction.raw;
    uint32_t table = cursor->table_added_to[rm_of(&cursor->instruction)];
    if (raw->modrm.mod == MOD_REGISTER && table)
        return leave(cursor, EXIT_RELATIVE_TABLE, table);
    if (raw->modrm.mod != 0 || raw->modrm.rm != RM_SIB || raw->sib.base != NO_BASE ||
        raw->sib.scale != TIMES_8)
        return leave(cursor, EXIT_STOP, 0);
    table = (uint32_t)(raw->disp.value - cursor->sweep->image->lowest);
    map_add(&cursor->sweep->referenced, table, 0);
    return leave(cursor, EXIT_ABSOLUTE_TABLE, table);
}

static bool is_branch(const ZydisDecodedInstruction *instruction) {
    unsigned group = instruction->opcode & 0xf0;
    return instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
           (instruction->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT
                ? group == 0x70
                : instruction->opcode_map == ZYDIS_OPCODE_MAP_0F && group == 0x80);
}

/* Returns whether the instruction is an exit. */
static bool note(struct cursor *cursor) {
    const ZydisDecodedInstruction *instruction = &cursor->instruction;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_LEA:
        cursor->points_at[reg_of(instruction)] = relative_operand(cursor);
        map_add(&cursor->sweep->referenced, relative_operand(cursor), 0);
        return false;
    case ZYDIS_MNEMONIC_ADD:
        if (instruction->opcode == OP_ADD_TO_RM && instruction->raw.modrm.mod == MOD_REGISTER)
            cursor->table_added_to[rm_of(instruction)] = cursor->points_at[reg_of(instruction)];
        return false;
    case ZYDIS_MNEMONIC_CALL:
        return !call_returns(cursor) && leave(cursor, EXIT_STOP, 0);
    case ZYDIS_MNEMONIC_JMP:
        return instruction->opcode == OP_INDIRECT ? leave_indirectly(cursor)
                                                  : leave(cursor, EXIT_JUMP, direct_target(cursor));
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
        return leave(cursor, EXIT_STOP, 0);
    default:
        return is_branch(instruction) && leave(cursor, EXIT_BRANCH, direct_target(cursor));
    }
}

bool sweep_function(struct sweep *sweep, const struct function *function) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);

    size_t start = function->offset - sweep->image->code.offset, exits_before = sweep->exits.len;
    const uint8_t *bytes = sweep->image->code.bytes.data + start;
    uint8_t *marks = sweep->marks + start;
    struct cursor cursor = {.sweep = sweep};
    bool leads = true, reachable = true;
    for (uint32_t at = 0; at < function->size; at += cursor.instruction.length) {
        if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes + at,
                                                      function->size - at, &cursor.instruction))) {
            memset(marks, 0, at);
            sweep->exits.len = exits_before;
            return false;
        }
        ZydisMnemonic mnemonic = cursor.instruction.mnemonic;
        marks[at] = MARK_INSTRUCTION;
        if (!reachable && (mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_INT3))
            continue;
        marks[at] |= leads ? MARK_LEADER : 0;
        cursor.offset = function->offset + at;
        cursor.end = cursor.offset + cursor.instruction.length;
        if ((leads = note(&cursor)))
            memset(cursor.table_added_to, 0, sizeof cursor.table_added_to);
        cursor.comparison = mnemonic == ZYDIS_MNEMONIC_CMP ? cursor.offset : 0;
        reachable = !leads || is_branch(&cursor.instruction);
    }
    return true;
}
