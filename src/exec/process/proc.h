/* What /proc tells about a task, that is, a thread or a process. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

/* Replaces the text with that of a file such as "status", and gives it. It is empty once the task
 * has gone. */
const char *proc_read(struct buf *text, pid_t id, const char *name);

/* The decimal number after a label such as "\nTgid:", or 0. */
uint64_t proc_number(const char *text, const char *label);

/* Whether the task runs, could run, waits for a disk or is stopped for its tracer. */
bool proc_is_awake(struct buf *text, pid_t id);

/* Processor time so far. */
uint64_t proc_spent_ns(struct buf *text, pid_t id);
