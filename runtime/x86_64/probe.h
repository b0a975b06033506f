/* What it takes to stop at a breakpoint, look around, and carry on. */
#pragma once

#include "shared/channel.h"
#include "x86_64/arch.h"

static inline uintptr_t arch_breakpoint_address(void *ucontext) {
    return registers_of(ucontext)->rip - 1;
}

static inline void arch_resume_at(void *ucontext, uintptr_t address) {
    registers_of(ucontext)->rip = address;
}

/* For code that stands at a conditional jump, whose first byte was `original`. */
bool arch_branch_is_taken(void *ucontext, uint8_t original);
void arch_follow_branch(void *ucontext, uint8_t original);

/* An operand of the instruction that has just run, so that its memory is sure to be there. */
uint64_t arch_operand(const struct channel_operand *operand, unsigned width,
                      const struct registers *registers);

/* Makes a function jump to another. Returns false if it cannot be changed. */
bool arch_redirect(uintptr_t function, uintptr_t to);
