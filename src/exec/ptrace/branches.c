#include "exec/ptrace/branches.h"

#include "exec/ptrace/tracee.h"

enum { CARRY = 1 << 0, PARITY = 1 << 2, ZERO = 1 << 6, SIGN = 1 << 7, OVERFLOW = 1 << 11 };

/* The opcodes of both forms end in four bits for the condition. */
enum { SHORT_JUMP = 0x70, ESCAPE = 0x0f, NEAR_JUMP = 0x80, CONDITION = 0x0f };
enum { SHORT_JUMP_BYTES = 2, NEAR_JUMP_BYTES = 6 };

/* An odd condition is the opposite of the one before it. */
static bool holds(unsigned condition, uint64_t flags) {
    bool less = !(flags & SIGN) != !(flags & OVERFLOW);
    const bool tests[] = {
        flags & OVERFLOW, flags & CARRY,  flags & ZERO, flags & (CARRY | ZERO),
        flags & SIGN,     flags & PARITY, less,         less || flags & ZERO,
    };
    return tests[condition / 2] != (condition % 2 == 1);
}

enum survey_event branch_emulate(pid_t thread, uint64_t address, uint8_t opcode) {
    bool is_short = (opcode & ~CONDITION) == SHORT_JUMP;
    size_t len = is_short ? SHORT_JUMP_BYTES : NEAR_JUMP_BYTES;
    uint8_t code[NEAR_JUMP_BYTES] = {0};
    struct user_regs_struct registers;
    if ((!is_short && opcode != ESCAPE) || !tracee_read(thread, address, code, len) ||
        (!is_short && (code[1] & ~CONDITION) != NEAR_JUMP) || !tracee_registers(thread, &registers))
        return SURVEY_REACHED;
    int32_t near_distance;
    memcpy(&near_distance, code + 2, sizeof near_distance);
    int64_t distance = is_short ? (int8_t)code[1] : near_distance;
    bool taken = holds((is_short ? opcode : code[1]) & CONDITION, registers.eflags);
    registers.rip = address + len + (taken ? (uint64_t)distance : 0);
    tracee_set_registers(thread, &registers);
    return taken ? SURVEY_TAKEN : SURVEY_NOT_TAKEN;
}
