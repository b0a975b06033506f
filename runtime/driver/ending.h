/* The ways in which a case ends early, and the evidence of a crash. */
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
/* Takes each of a run of instructions, and keeps the one that best shows where the loop is. */
void ending_note_hang(const struct registers *registers);
/* Whether what is written to the console is a sanitizer's report. */
bool ending_reports_on_console(void);

/* Once cases run, a crash counts in any process. One that is not driven notes its evidence in the
 * same way and bequeaths it, if it has any, before it ends. The worker inherits after each step. */
bool ending_takes_evidence(void);
void ending_bequeath(void);
void ending_inherit(void);

void ending_begin_case(void);
/* For the driver, which ends a case between two steps. */
void ending_set(enum channel_outcome outcome);
/* Writes the case's last records, and gives its outcome. */
enum channel_outcome ending_finish_case(uint64_t cycles);
/* In a holder, for a worker that died in the middle of a case. */
void ending_finish_for_worker(int wait_status);
