/* One x86-64 instruction, as the rest of src/binary needs to know it. */
#pragma once

#include "binary/image.h"

#include <Zydis/Zydis.h>

/* In the order of their encoding. */
enum gpr { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, GPR_COUNT = 16, NO_GPR = 16 };

enum transfer {
    TRANSFER_NONE, /* control goes on to the next instruction */
    TRANSFER_CALL,
    TRANSFER_JUMP,
    TRANSFER_BRANCH, /* a jump on the flags */
    TRANSFER_RETURN,
    TRANSFER_TRAP,
};

struct instruction {
    uint32_t offset, end;
    enum transfer transfer;
    uint32_t target;   /* of a direct call or jump, or else 0 */
    uint32_t relative; /* where an operand relative to the instruction pointer lies, or else 0 */
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]; /* after instruction_read_operands() */
};

/* Both give false if the bytes there are no instruction. The first is several times as quick. */
MUST_USE bool instruction_read(const struct image *image, uint64_t offset, struct instruction *out);
MUST_USE bool instruction_read_operands(const struct image *image, uint64_t offset,
                                        struct instruction *out);

static inline bool instruction_is_padding(const struct instruction *instruction) {
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
           instruction->decoded.mnemonic == ZYDIS_MNEMONIC_INT3;
}

/* Whether the next instruction can run after it. A call is taken to return. */
static inline bool instruction_runs_on(const struct instruction *instruction) {
    return instruction->transfer == TRANSFER_NONE || instruction->transfer == TRANSFER_CALL ||
           instruction->transfer == TRANSFER_BRANCH;
}

/* The general register of which this is all or a part, or NO_GPR. */
enum gpr gpr_of(ZydisRegister reg);

/* Recognises the jump of a switch in instructions that are shown to it in order. Starts zeroed. */
struct switch_finder {
    uint32_t points_at[GPR_COUNT];
    uint32_t table_added_to[GPR_COUNT];
};

struct jump_table {
    uint32_t offset; /* 0 if there is none */
    bool relative;   /* it holds 32-bit distances from itself, and not addresses */
};

/* Gives the table that the instruction jumps through, if any. */
struct jump_table switch_finder_step(struct switch_finder *finder, const struct image *image,
                                     const struct instruction *instruction);

/* Where a table's entry leads. Nothing says how long a table is, so that may be anywhere. */
MUST_USE bool jump_table_read(const struct image *image, struct jump_table table, size_t index,
                              uint64_t *target);

static inline uint64_t jump_table_entry(struct jump_table table, size_t index) {
    return table.offset + index * (table.relative ? sizeof(uint32_t) : sizeof(uint64_t));
}
