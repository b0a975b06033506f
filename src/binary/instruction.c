#include "binary/instruction.h"

#include "base/reader.h"

enum { MOD_REGISTER = 3, RM_SIB = 4, RM_RELATIVE = 5, NO_BASE = 5, TIMES_8 = 3 };
enum { OP_ADD_TO_RM = 0x01, OP_INDIRECT = 0xff };

static bool is_branch(const ZydisDecodedInstruction *decoded) {
    unsigned group = decoded->opcode & 0xf0;
    return decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
           (decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT
                ? group == 0x70
                : decoded->opcode_map == ZYDIS_OPCODE_MAP_0F && group == 0x80);
}

static enum transfer transfer_of(const ZydisDecodedInstruction *decoded) {
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return TRANSFER_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return TRANSFER_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return TRANSFER_RETURN;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
        return TRANSFER_TRAP;
    default:
        return is_branch(decoded) ? TRANSFER_BRANCH : TRANSFER_NONE;
    }
}

static bool decode(const struct image *image, uint64_t offset, bool with_operands,
                   struct instruction *out) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, !with_operands);
    struct view bytes = view_slice(image->code.bytes, offset - image->code.offset, SIZE_MAX);
    ZydisDecodedInstruction *decoded = &out->decoded;
    ZyanStatus status =
        with_operands
            ? ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.len, decoded, out->operands)
            : ZydisDecoderDecodeInstruction(&decoder, NULL, bytes.data, bytes.len, decoded);
    if (ZYAN_FAILED(status))
        return false;
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    bool is_relative = raw->modrm.mod == 0 && raw->modrm.rm == RM_RELATIVE;
    out->offset = (uint32_t)offset;
    out->end = out->offset + decoded->length;
    out->transfer = transfer_of(decoded);
    out->target = raw->imm[0].is_relative ? out->end + (uint32_t)raw->imm[0].value.s : 0;
    out->relative = is_relative ? out->end + (uint32_t)raw->disp.value : 0;
    return true;
}

bool instruction_read(const struct image *image, uint64_t offset, struct instruction *out) {
    return decode(image, offset, false, out);
}

bool instruction_read_operands(const struct image *image, uint64_t offset,
                               struct instruction *out) {
    return decode(image, offset, true, out);
}

enum gpr gpr_of(ZydisRegister reg) {
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    bool is_general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return is_general ? (enum gpr)(whole - ZYDIS_REGISTER_RAX) : NO_GPR;
}

/* A switch is `lea table(%rip), A; ...; add A, B; jmp *B` in position-independent code, and
 * `jmp *table(,B,8)` in other code. */
struct jump_table switch_finder_step(struct switch_finder *finder, const struct image *image,
                                     const struct instruction *instruction) {
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    unsigned reg = raw->modrm.reg | raw->rex.R << 3, rm = raw->modrm.rm | raw->rex.B << 3;
    bool between_registers = raw->modrm.mod == MOD_REGISTER;
    struct jump_table table = {0};
    if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA) {
        finder->points_at[reg] = instruction->relative;
    } else if (decoded->mnemonic == ZYDIS_MNEMONIC_ADD) {
        if (decoded->opcode == OP_ADD_TO_RM && between_registers)
            finder->table_added_to[rm] = finder->points_at[reg];
    } else if (instruction->transfer == TRANSFER_JUMP && decoded->opcode == OP_INDIRECT) {
        if (between_registers)
            table = (struct jump_table){finder->table_added_to[rm], true};
        else if (raw->modrm.mod == 0 && raw->modrm.rm == RM_SIB && raw->sib.base == NO_BASE &&
                 raw->sib.scale == TIMES_8)
            table.offset = (uint32_t)(raw->disp.value - image->lowest);
    }
    if (instruction->transfer != TRANSFER_NONE && instruction->transfer != TRANSFER_CALL)
        memset(finder->table_added_to, 0, sizeof finder->table_added_to);
    return table;
}

bool jump_table_read(const struct image *image, struct jump_table table, size_t index,
                     uint64_t *target) {
    struct reader reader = {image_bytes_at(image, jump_table_entry(table, index))};
    uint64_t entry;
    if (!reader_uint(&reader, table.relative ? sizeof(uint32_t) : sizeof(uint64_t), false, &entry))
        return false;
    *target = table.relative ? (uint32_t)(table.offset + entry) : entry - image->lowest;
    return true;
}
