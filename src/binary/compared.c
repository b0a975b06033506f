#include "binary/compared.h"

#include "binary/instruction.h"

static uint8_t number_of(ZydisRegister reg) {
    static const uint8_t dwarf[16] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    if (reg == ZYDIS_REGISTER_NONE || reg == ZYDIS_REGISTER_RIP)
        return reg == ZYDIS_REGISTER_RIP ? OPERAND_PC : OPERAND_NO_REGISTER;
    return dwarf[gpr_of(reg) % GPR_COUNT];
}

static bool convert(struct operand *ours, const ZydisDecodedOperand *theirs) {
    *ours = (struct operand){.base = OPERAND_NO_REGISTER, .index = OPERAND_NO_REGISTER};
    if (theirs->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        ours->value = theirs->imm.value.s;
        return true;
    }
    if (theirs->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        ZydisRegister reg = theirs->reg.value;
        ours->kind = OPERAND_REGISTER;
        ours->base = number_of(reg);
        ours->shift = reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH ? 8 : 0;
        return true;
    }
    *ours = (struct operand){.kind = OPERAND_MEMORY,
                             .base = number_of(theirs->mem.base),
                             .index = number_of(theirs->mem.index),
                             .scale = theirs->mem.scale,
                             .value = theirs->mem.disp.value};
    return theirs->mem.segment != ZYDIS_REGISTER_FS && theirs->mem.segment != ZYDIS_REGISTER_GS;
}

bool compared_read(struct compared *compared, const struct image *image,
                   const struct block *block) {
    struct instruction cmp;
    if (!block->comparison || !instruction_read_operands(image, block->comparison, &cmp))
        return false;
    compared->width = (uint8_t)(cmp.operands[0].size / 8);
    return cmp.decoded.address_width == 64 && convert(&compared->operands[0], &cmp.operands[1]) &&
           convert(&compared->operands[1], &cmp.operands[0]);
}
