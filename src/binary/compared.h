/* What the comparison before a conditional jump compares. */
#pragma once

#include "binary/flow.h"

enum { OPERAND_PC = 16, OPERAND_NO_REGISTER = 17 };

/* Stands for value + (base >> shift) + index * scale, or for the memory at that address. Registers
 * go by their DWARF numbers, and hold what they do at the jump. */
struct operand {
    enum operand_kind { OPERAND_CONSTANT, OPERAND_REGISTER, OPERAND_MEMORY } kind;
    uint8_t base, shift, index, scale;
    int64_t value;
};

struct compared {
    uint8_t width;              /* in bytes */
    struct operand operands[2]; /* a constant comes first */
};

/* Gives false if the block does not end in a plain comparison and a branch. */
MUST_USE bool compared_read(struct compared *compared, const struct image *image,
                            const struct block *block);
