#include "exec/ptrace/timers.h"

#include "base/clock.h"
#include "exec/process/proc.h"

#include <signal.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { MAX_TIMERS = 256 };

/* Rounded up, and 0 once it is due. */
static uint64_t ms_left(const struct armed_timer *timer) {
    uint64_t left_ns = timer->due_ns - MIN(timer->due_ns, clock_now_ns());
    return (left_ns + 999999) / 1000000;
}

void timers_set(struct timer_list *timers, struct armed_timer timer) {
    for (size_t i = timers->armed.len; i-- > 0;) {
        const struct armed_timer *old = &timers->armed.items[i];
        if (old->process == timer.process && old->is_alarm == timer.is_alarm && old->fd == timer.fd)
            VEC_REMOVE(&timers->armed, i);
    }
    if (ms_left(&timer) && timers->armed.len < MAX_TIMERS)
        VEC_PUSH(&timers->armed, timer);
}

void timers_forget(struct timer_list *timers, pid_t process) {
    for (size_t i = timers->armed.len; i-- > 0;)
        if (timers->armed.items[i].process == process)
            VEC_REMOVE(&timers->armed, i);
}

/* Those of timer_create() are not in our list, but /proc has them. */
bool timers_will_signal(const struct timer_list *timers, pid_t process) {
    VEC_EACH (timer, &timers->armed)
        if (timer->process == process && timer->is_alarm && (timer->repeats || ms_left(timer)))
            return true;
    struct buf text = {0};
    bool has_posix_timer = *proc_read(&text, process, "../../timers");
    buf_free(&text);
    return has_posix_timer;
}

uint64_t timers_next_ms(const struct timer_list *timers) {
    uint64_t next_ms = 0;
    VEC_EACH (timer, &timers->armed) {
        uint64_t ms = timer->repeats ? 0 : ms_left(timer);
        if (ms && (!next_ms || ms < next_ms))
            next_ms = ms;
    }
    return next_ms;
}

static void fire(const struct armed_timer *timer) {
    if (timer->is_alarm) {
        kill(timer->process, SIGALRM);
        return;
    }
    int fd = proc_borrow_fd(timer->process, timer->fd);
    if (fd < 0)
        return;
    /* A time in the past, so that whoever waits for it is awake when this returns. */
    timerfd_settime(fd, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    close(fd);
}

uint64_t timers_fire(struct timer_list *timers, uint64_t within_ms) {
    uint64_t saved_ms = 0;
    for (size_t i = timers->armed.len; i-- > 0;) {
        const struct armed_timer *timer = &timers->armed.items[i];
        uint64_t ms = ms_left(timer);
        if (timer->set_at_start || !ms || ms > within_ms)
            continue;
        fire(timer);
        saved_ms = MAX(saved_ms, ms);
        VEC_REMOVE(&timers->armed, i);
    }
    return saved_ms;
}
