/* Takes a conditional jump on a thread's behalf, so that the breakpoint on it can stay. */
#pragma once

#include "exec/executor.h"

#include <sys/types.h>

/* For a thread that has stopped at a breakpoint at `address`, which replaces the byte `opcode`.
 * Moves it to where the jump leads, and tells which way that is. Gives SURVEY_REACHED, and changes
 * nothing, if the instruction is no jump on the flags. */
enum survey_event branch_emulate(pid_t thread, uint64_t address, uint8_t opcode);
