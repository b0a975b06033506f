/* Finds the thread that waits for something which nothing can bring about any more. Call these when
 * every task is blocked. The same state always gives the same thread. */
#pragma once

#include "model/task.h"

/* As the target is first ready. A pool may keep idle threads waiting on mutexes that they have
 * locked themselves, so a wait that is under way now is never a deadlock. */
void deadlock_init(void);

/* A thread in a cycle of locks and joins, or one that waits for a lock whose holder has ended. NULL
 * if there is none. `connection` is that of the step. */
const struct task *deadlock_find_locked(unsigned connection);

/* If no thread waits for a client or for anything else outside the process, the one that is most to
 * blame for that. It is stuck unless a timer sets things going again. */
const struct task *deadlock_find_stalled(void);

/* If nothing waits for a client: a thread that has served one, and that sleeps until the deadline
 * at most. NULL if it may be waiting for another process, which the clock does not hurry. */
const struct task *deadlock_find_polling(uint64_t latest_deadline);
