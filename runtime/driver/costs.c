#include "driver/costs.h"

#include "driver/notices.h"

#include <sys/resource.h>
#include <time.h>

struct spending {
    uint64_t ns;
    uint64_t peak_bytes;
};

static struct spending before;

static struct spending measure(void) {
    struct rusage usage = {0};
    struct timespec time = {0};
    real(getrusage, RUSAGE_SELF, &usage);
    real(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
    return (struct spending){(uint64_t)time.tv_sec * 1000000000 + time.tv_nsec,
                             (uint64_t)usage.ru_maxrss << 10};
}

void costs_begin_step(void) {
    if (monitor_is_on(CHANNEL_MONITOR_COSTS))
        before = measure();
}

void costs_end_step(void) {
    if (!monitor_is_on(CHANNEL_MONITOR_COSTS))
        return;
    struct spending now = measure();
    if (now.ns >= before.ns + COST_LEAST_NS)
        notice_post(&(struct notice_draft){
            CHANNEL_MONITOR_COSTS, {now.ns - before.ns, now.peak_bytes - before.peak_bytes}});
}
