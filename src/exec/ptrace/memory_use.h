/* How much memory a live target holds. What is mapped and never touched costs nothing. */
#pragma once

#include "exec/ptrace/tasks.h"

/* Starts zeroed but for `sandboxed`. */
struct memory_meter {
    bool sandboxed;         /* so that all shared memory on the machine is the target's */
    bool uses_memory_files; /* it has made a memfd, or opened a file in /dev/shm */
};

/* The size of a process's code, from the text of its status. */
uint64_t memory_code_kb(const char *status);

/* Gives the bytes in all processes. It also marks those whose code has changed in size. */
uint64_t memory_measure(const struct memory_meter *meter, struct task_list *tasks);

/* Whether a descriptor with this link in /proc is of a file that lives in memory. */
bool memory_holds_file(const char *link);
