/* Futexes between the threads of one process. */
#include "model/clock.h"
#include "model/syscall.h"
#include "model/task.h"

#include <limits.h>
#include <linux/futex.h>

/* The locks of glibc, Rust and most others are 0 when free, 1 when held, and this with waiters. */
enum { CONTENDED = 2 };

/* How a pthread_mutex_t begins. */
struct glibc_mutex {
    uint32_t lock;
    uint32_t count;
    int32_t owner;
    uint32_t users;
    uint32_t kind;
};

enum { MUTEX_KINDS = 1 << 10 };

/* A condition variable may happen to hold 2 as well, but glibc waits for those by the wall clock.
 */
static enum futex_use use_of(int op, uint32_t expected) {
    bool is_robust = (op & FUTEX_CMD_MASK) == FUTEX_WAIT && expected & FUTEX_WAITERS;
    if ((expected == CONTENDED && !(op & FUTEX_CLOCK_REALTIME) && op & FUTEX_PRIVATE_FLAG) ||
        (is_robust && !(op & FUTEX_PRIVATE_FLAG)))
        return FUTEX_FOR_LOCK;
    return op & FUTEX_PRIVATE_FLAG ? FUTEX_FOR_EVENT : FUTEX_FOR_OTHERS;
}

static int holder_of(const uint32_t *word) {
    const struct glibc_mutex *mutex = (const struct glibc_mutex *)word;
    if (page_down((uintptr_t)word) != page_down((uintptr_t)(mutex + 1) - 1))
        return 0;
    bool is_held =
        mutex->lock == CONTENDED || (mutex->lock & FUTEX_TID_MASK) == (uint32_t)mutex->owner;
    return is_held && mutex->users && mutex->kind < MUTEX_KINDS ? mutex->owner : 0;
}

int futex_awaited_thread(const struct task *task) {
    if (!task->futex || task->futex_use == FUTEX_FOR_EVENT)
        return 0;
    if (task->futex_use == FUTEX_FOR_LOCK)
        return holder_of(task->futex);
    for (const struct task *other = tasks; other; other = other->next)
        if (other->clear_tid == task->futex)
            return other->tid;
    return 0;
}

void futex_forget(struct range range) {
    for (struct task *task = tasks; task; task = task->next)
        if (range_has(range, (uintptr_t)task->futex))
            task->futex_use = FUTEX_FOR_EVENT;
}

static long wait_on(const uint32_t *word, uint32_t expected, uint32_t bits, uint64_t deadline) {
    if (*word != expected)
        return -EAGAIN;
    current->futex = word;
    current->futex_bits = bits;
    long result = 0;
    while (current->futex && result == 0)
        result = task_sleep(deadline);
    if (!current->futex)
        return 0;
    current->futex = NULL;
    return result == -EINTR && deadline == NEVER ? -ERESTART_CALL : result;
}

static long wake(const uint32_t *word, uint32_t bits, int most) {
    long woken = 0;
    for (struct task *task = tasks; task; task = task->next) {
        if (task->futex != word || !(task->futex_bits & bits))
            continue;
        task->futex = NULL;
        task_wake(task);
        if (++woken >= most)
            break;
    }
    return woken;
}

static long requeue(const uint32_t *word, int most_woken, int most_moved, const uint32_t *to) {
    long woken = most_woken ? wake(word, FUTEX_BITSET_MATCH_ANY, most_woken) : 0, moved = 0;
    for (struct task *task = tasks; task && moved < most_moved; task = task->next)
        if (task->futex == word) {
            task->futex = to;
            moved++;
        }
    return woken + moved;
}

/* A priority-inheriting lock holds its owner's id. Here there are no priorities to inherit. */
static long lock(uint32_t *word, uint64_t deadline) {
    if ((*word & FUTEX_TID_MASK) == (uint32_t)current->tid)
        return -EDEADLK;
    while (*word & FUTEX_TID_MASK) {
        *word |= FUTEX_WAITERS;
        current->futex_use = FUTEX_FOR_LOCK;
        long result = wait_on(word, *word, FUTEX_BITSET_MATCH_ANY, deadline);
        if (result < 0)
            return result == -EINTR ? -ERESTART_CALL : result;
    }
    *word = (*word & FUTEX_OWNER_DIED) | current->tid;
    return 0;
}

static long unlock(uint32_t *word) {
    if ((*word & FUTEX_TID_MASK) != (uint32_t)current->tid)
        return -EPERM;
    *word = 0;
    wake(word, FUTEX_BITSET_MATCH_ANY, INT_MAX);
    return 0;
}

SYSCALL(futex, uint32_t *word, int op, uint32_t value, const struct timespec *timeout,
        uint32_t *other, uint32_t value3) {
    int command = op & FUTEX_CMD_MASK;
    bool wall = op & FUTEX_CLOCK_REALTIME || command == FUTEX_LOCK_PI;
    bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                 command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
    uint64_t deadline = NEVER;
    if ((uintptr_t)word % sizeof *word ||
        (waits && !clock_deadline(wall ? CLOCK_REALTIME : CLOCK_MONOTONIC, command != FUTEX_WAIT,
                                  timeout, &deadline)))
        return -EINVAL;

    current->futex_use = use_of(op, value);
    switch (command) {
    case FUTEX_WAIT:
        return wait_on(word, value, FUTEX_BITSET_MATCH_ANY, deadline);
    case FUTEX_WAIT_BITSET:
        return value3 ? wait_on(word, value, value3, deadline) : -EINVAL;
    case FUTEX_WAKE:
        return wake(word, FUTEX_BITSET_MATCH_ANY, (int)value);
    case FUTEX_WAKE_BITSET:
        return value3 ? wake(word, value3, (int)value) : -EINVAL;
    case FUTEX_CMP_REQUEUE:
        return *word == value3 ? requeue(word, (int)value, (int)(long)timeout, other) : -EAGAIN;
    case FUTEX_REQUEUE:
        return requeue(word, (int)value, (int)(long)timeout, other);
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
        return lock(word, deadline);
    case FUTEX_TRYLOCK_PI:
        return *word & FUTEX_TID_MASK ? -EAGAIN : lock(word, NEVER);
    case FUTEX_UNLOCK_PI:
        return unlock(word);
    default:
        return -ENOSYS;
    }
}

SYSCALL(set_robust_list, struct robust_list_head *head, size_t size) {
    if (size != sizeof *head)
        return -EINVAL;
    current->robust_list = head;
    return 0;
}

/* The lowest bit of a link marks a priority-inheriting lock. */
static struct robust_list *follow(const struct robust_list *link) {
    return (struct robust_list *)((uintptr_t)link->next & ~1UL);
}

void futex_release(struct task *task) {
    struct robust_list_head *head = task->robust_list;
    struct robust_list *link = head ? follow(&head->list) : NULL;
    for (int i = 0; link && link != &head->list && i < ROBUST_LIST_LIMIT; i++) {
        uint32_t *word = (uint32_t *)((char *)link + head->futex_offset);
        link = follow(link);
        if ((*word & FUTEX_TID_MASK) == (uint32_t)task->tid) {
            *word = (*word & FUTEX_WAITERS) | FUTEX_OWNER_DIED;
            wake(word, FUTEX_BITSET_MATCH_ANY, 1);
        }
    }
    if (task->clear_tid) {
        *task->clear_tid = 0;
        wake(task->clear_tid, FUTEX_BITSET_MATCH_ANY, 1);
    }
}
