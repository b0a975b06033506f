/* Rust's panics. One that unwinds is seen as it enters the unwinder, whatever catches it later and
 * whatever the program has done to its panic hook. One that aborts is known by what it printed.
 * Neither needs the program's symbols. */
#pragma once

#include "x86_64/arch.h"

/* As the process aborts: if a panic is the cause, takes the evidence as that of a panic. */
void panic_note_abort(const struct registers *registers);
