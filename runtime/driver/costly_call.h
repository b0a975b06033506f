/* Tells the executor of the system call for which a case has cost a fork. */
#pragma once

#include "x86_64/arch.h"

/* After each system call. */
void costly_call_note(const struct registers *call);
