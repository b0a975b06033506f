#include "driver/siblings.h"

#include "base/role.h"
#include "driver/watchdog.h"
#include "model/clock.h"

#include <limits.h>
#include <linux/futex.h>

/* One that neither answers nor computes for this long has become a program without the runtime. */
enum { SILENT_MS = 2000, LOOK_EVERY_MS = 5 };

static KEPT struct channel_sibling *own_slot, *child_slot;
static KEPT uint32_t round_seen, messages_seen;

#define EACH_SLOT(slot)                                                                            \
    for (struct channel_sibling * (slot) = channel->siblings.slots;                                \
         (slot) < channel->siblings.slots + CHANNEL_MAX_SIBLINGS; (slot)++)

/* NULL if there are too many, or in a process that belongs to a case. */
static struct channel_sibling *take_slot(void) {
    if (role != ROLE_STARTING && role != ROLE_SIBLING)
        return NULL;
    EACH_SLOT(slot) {
        if (!atomic_exchange(&slot->taken, 1)) {
            slot->rested_in = channel->siblings.round - 1;
            return slot;
        }
    }
    return NULL;
}

static void free_slot(struct channel_sibling *slot) {
    if (!slot)
        return;
    slot->pid = 0;
    slot->taken = 0;
    real(futex, &slot->rested_in, FUTEX_WAKE, INT_MAX);
}

/* After an exec, the process has its slot already. */
void siblings_join(void) {
    int pid = (int)real(getpid);
    own_slot = NULL;
    EACH_SLOT(slot) {
        if (slot->taken && slot->pid == pid)
            own_slot = slot;
    }
    if (own_slot || (own_slot = take_slot()))
        own_slot->pid = pid;
}

/* The parent takes the slot, so that the child is waited for even before it has first run. */
void siblings_before_fork(void) {
    child_slot = take_slot();
}

void siblings_after_fork(long result) {
    if (result < 0)
        free_slot(child_slot);
    if (result == 0 && (own_slot = child_slot))
        own_slot->pid = (int)real(getpid);
}

void siblings_leave(void) {
    free_slot(own_slot);
    own_slot = NULL;
}

void siblings_rest(uint64_t ns) {
    struct channel_siblings *siblings = &channel->siblings;
    if (own_slot && own_slot->pid != real(getpid)) /* the clone gave up on us */
        siblings_join();
    if (own_slot && atomic_exchange(&own_slot->rested_in, round_seen) != round_seen)
        real(futex, &own_slot->rested_in, FUTEX_WAKE, INT_MAX);
    real(futex, &siblings->round, FUTEX_WAIT, round_seen, &((struct timespec){0, (long)ns}));
    round_seen = siblings->round;
}

void siblings_begin_case(void) {
    messages_seen = channel->siblings.messages;
}

static void await_rest(struct channel_sibling *slot, uint32_t round) {
    const struct timespec look = {0, LOOK_EVERY_MS * MILLISECOND};
    uint32_t first_tick = channel->siblings.ticks, last_tick = first_tick, silent_ms = 0;
    for (uint32_t rested; slot->taken && (rested = slot->rested_in) != round;) {
        if (real(futex, &slot->rested_in, FUTEX_WAIT, rested, &look) != -ETIMEDOUT)
            continue;
        uint32_t tick = channel->siblings.ticks;
        int pid = slot->pid;
        silent_ms = tick == last_tick ? silent_ms + LOOK_EVERY_MS : 0;
        last_tick = tick;
        bool is_gone = pid > 0 && real(kill, pid, 0) == -ESRCH;
        if (is_gone || silent_ms > SILENT_MS ||
            tick - first_tick > channel->setup.timeout_ms / WATCHDOG_TICK_MS)
            free_slot(slot);
    }
}

bool siblings_await(void) {
    struct channel_siblings *siblings = &channel->siblings;
    if (siblings->messages == messages_seen)
        return false;
    messages_seen = siblings->messages;
    bool any = false;
    EACH_SLOT(slot) {
        any |= slot->taken;
    }
    if (!any)
        return false;
    uint32_t round = ++siblings->round;
    real(futex, &siblings->round, FUTEX_WAKE, INT_MAX);
    EACH_SLOT(slot) {
        await_rest(slot, round);
    }
    return true;
}
