/* How a monitor tells an oracle what it has seen, without ending the case.
 *
 * Any process of the target may post a notice. It waits in the channel until the step ends, and
 * the clone then adds it to that step's records. What exceeds the slots of one step is left out. */
#pragma once

#include "base/role.h"
#include "x86_64/arch.h"

/* False while the target starts. */
static inline bool monitor_is_on(enum channel_monitor monitor) {
    return channel->setup.monitors >> monitor & 1;
}

struct notice_draft {
    enum channel_monitor monitor;
    uint64_t numbers[RECORD_NOTICE_NUMBERS];
    const void *text;
    size_t text_len; /* cut to CHANNEL_NOTICE_TEXT_BYTES */

    /* Where the target stood, or NULL. It is left out unless CHANNEL_MONITOR_PLACES is on. */
    const struct registers *place;
    /* The stack as it was then, or NULL if it is still there. */
    const void *stack;
    size_t stack_len;
};

void notice_post(const struct notice_draft *notice);

/* In the clone. */
void notices_begin_case(void);
void notices_collect(void);
