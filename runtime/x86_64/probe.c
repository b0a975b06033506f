#include "x86_64/probe.h"

#include <sys/mman.h>

enum { OP_TWO_BYTES = 0x0f, SHORT_BRANCH_BYTES = 2, LONG_BRANCH_BYTES = 6, FUNCTION_ALIGN = 16 };
enum { CARRY = 1 << 0, PARITY = 1 << 2, ZERO = 1 << 6, SIGN = 1 << 7, OVERFLOW = 1 << 11 };

/* The low bit of a condition negates it. */
bool arch_branch_is_taken(void *ucontext, uint8_t original) {
    const uint8_t *code = (const uint8_t *)registers_of(ucontext)->rip;
    unsigned condition = (original == OP_TWO_BYTES ? code[1] : original) & 0xf;
    greg_t flags = ((ucontext_t *)ucontext)->uc_mcontext.gregs[REG_EFL];
    bool less = !(flags & SIGN) != !(flags & OVERFLOW);
    const bool holds[] = {flags & OVERFLOW, flags & CARRY,  flags & ZERO, flags & (CARRY | ZERO),
                          flags & SIGN,     flags & PARITY, less,         less || flags & ZERO};
    return holds[condition / 2] != (condition & 1);
}

void arch_follow_branch(void *ucontext, uint8_t original) {
    struct registers *registers = registers_of(ucontext);
    const int8_t *code = (const int8_t *)registers->rip;
    int32_t distance = (int32_t)code[1];
    if (original == OP_TWO_BYTES)
        __builtin_memcpy(&distance, code + 2, sizeof distance);
    if (!arch_branch_is_taken(ucontext, original))
        distance = 0;
    registers->rip +=
        distance + (original == OP_TWO_BYTES ? LONG_BRANCH_BYTES : SHORT_BRANCH_BYTES);
}

uint64_t arch_operand(const struct channel_operand *operand, unsigned width,
                      const struct registers *registers) {
    uint64_t numbered[RECORD_REGISTERS + 1] = {0};
    registers_to_dwarf(registers, numbered);
    uint64_t value = operand->value + (numbered[operand->base] >> operand->shift) +
                     numbered[operand->index] * operand->scale;
    if (operand->kind == CHANNEL_MEMORY)
        memcpy(&value, (const void *)value, width);
    return value & UINT64_MAX >> (64 - 8 * width);
}

/* An aligned function has room for the jump, if only in its padding. */
bool arch_redirect(uintptr_t function, uintptr_t to) {
    struct __attribute__((packed)) {
        uint8_t jump[6]; /* jmp *0(%rip) */
        uint64_t to;
    } code = {{0xff, 0x25}, to};
    if (function % FUNCTION_ALIGN ||
        real(mprotect, page_down(function), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
        return false;
    memcpy((void *)function, &code, sizeof code);
    real(mprotect, page_down(function), PAGE, PROT_READ | PROT_EXEC);
    return true;
}
