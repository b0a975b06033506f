/* The alarms and timer descriptors that a target has set. No wait shows them, and yet they end
 * waits. */
#pragma once

#include "base/vec.h"

#include <sys/types.h>

struct armed_timer {
    pid_t process;
    bool is_alarm; /* of alarm() or setitimer() */
    int fd;        /* otherwise */
    uint64_t due_ns;
    bool repeats;
    bool set_at_start;
};

/* Starts zeroed. */
struct timer_list {
    VEC(struct armed_timer) armed;
};

/* Replaces the timer that this one is a new setting of. A `due_ns` in the past cancels it. */
void timers_set(struct timer_list *timers, struct armed_timer timer);
void timers_forget(struct timer_list *timers, pid_t process);

/* Whether a timer will send the process a signal. */
bool timers_will_signal(const struct timer_list *timers, pid_t process);

/* The time until the next one that does not repeat is due, or 0 if there is none. */
uint64_t timers_next_ms(const struct timer_list *timers);

/* Fires each that was set after the start and is due `within_ms`. Gives the most time that this
 * saved any of them, or 0 if there was none. */
uint64_t timers_fire(struct timer_list *timers, uint64_t within_ms);
