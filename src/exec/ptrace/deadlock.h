/* Finds a thread that waits for something that nothing can bring about any more.
 *
 * A thread can run again if it waits for time or for the outside world, or for a thread that can
 * run again. A mutex names its owner, and a join its thread. Who would signal a condition or write
 * to a pipe is not known, so any thread that could is taken to do so. That is why an idle pool is
 * no deadlock while one thread of its process still waits for clients. */
#pragma once

#include "exec/ptrace/tasks.h"
#include "exec/ptrace/timers.h"

/* Starts zeroed but for the first two members. */
struct deadlock_detector {
    bool is_client;   /* which may well have finished, and wait for nothing */
    bool has_helpers; /* which may wake it */

    /* Locks that a thread waited for when the target was ready. Those serve as signals. */
    VEC(uint64_t) idle_locks;
    VEC(struct waiter) waiters;
};

/* Both are for when all tasks are asleep and their waits have been read. */
void deadlock_end_start(struct deadlock_detector *detector, const struct task_list *tasks);

/* Gives the thread that is nearest to the cause, the oldest among equals, or 0. */
pid_t deadlock_find(struct deadlock_detector *detector, struct task_list *tasks,
                    const struct timer_list *timers);
