/* What /proc tells about a task, that is, a thread or a process. */
#pragma once

#include "base/strings.h"
#include "base/vec.h"

#include <sys/types.h>

typedef VEC(pid_t) pid_list;

/* Replaces the text with that of a file such as "status", and gives it. It is empty once the task
 * has gone. */
const char *proc_read(struct buf *text, pid_t id, const char *name);

/* The decimal number after a label such as "\nTgid:", or 0. */
uint64_t proc_number(const char *text, const char *label);

/* Whether the task runs, could run, waits for a disk or is stopped for its tracer. */
bool proc_is_awake(struct buf *text, pid_t id);

/* Processor time so far. */
uint64_t proc_spent_ns(struct buf *text, pid_t id);

/* The names in a folder of a process, such as "task" or "fd", for the caller to free. */
MUST_USE struct strings proc_list(pid_t process, const char *folder);

/* Appends the children of one thread. */
void proc_add_children(struct buf *text, pid_t thread, pid_list *children);

/* Writes where one of the task's descriptors leads, such as "pipe:[123]", cut to fit. It is empty
 * if there is no such descriptor. */
void proc_fd_link(pid_t id, int fd, char *link, size_t size);

/* A copy of a process's descriptor, for the caller to close, or -1. */
MUST_USE int proc_borrow_fd(pid_t process, int fd);
