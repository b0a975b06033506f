/* The ways in which a case ends early, and the evidence of a crash. Only for a driven process. */
#pragma once

#include "channel.h"
#include "x86_64/arch.h"

NORETURN void end_by(enum channel_outcome outcome);
NORETURN void end_by_exit(int status);
NORETURN void end_by_signal(int signal, uintptr_t address, const struct registers *registers);
NORETURN void end_where_it_stands(enum channel_outcome outcome, const struct registers *registers);

/* Takes the evidence, unless there is some already, and lets the target run on to report. */
void ending_note_crash(int signal, uintptr_t address, const struct registers *registers);
void ending_add_report(const char *text, size_t len);
bool ending_has_crashed(void);

void ending_begin_case(void);
/* For the driver, which ends a case between two steps. */
void ending_set(enum channel_outcome outcome);
/* Writes the case's last records, and gives its outcome. */
enum channel_outcome ending_finish_case(uint64_t cycles);
/* In a holder, for a worker that died in the middle of a case. */
void ending_finish_for_worker(int wait_status);
