/* The monitors of commands and of paths. shared/monitors.h says what they look for. */
#pragma once

#include "x86_64/arch.h"

void escapes_note_fork(void);
void escapes_note_exec(const char *path, char *const *arguments);

/* After any system call, while its monitor is on. */
void escapes_note_file_call(const struct registers *call, long result);
