#include "campaign/limits.h"

#include "campaign/shared_memory.h"

#include <stdatomic.h>

enum {
    FREE_START_UP_MS = 2000, /* does not count against --time */
    LEAST_FUZZING_MS = 1000, /* unless --time is less */
    CUT_OFF_MS = 4000,       /* after begun + --time; the last second is for saving and exiting */
    LEAST_WINDING_UP_MS = 1000,
};

struct limits {
    uint64_t begun_ms;
    uint64_t time_ms;
    uint64_t max_execs;
    uint32_t job_count;

    _Atomic uint64_t start_ms; /* both LIMITS_NEVER until then */
    _Atomic uint64_t stop_ms;
    _Atomic uint64_t execs;
    _Atomic uint64_t unclaimed;
    struct {
        _Atomic uint64_t claimed;
        _Atomic uint64_t execs;
    } jobs[];
};

static size_t size_for(uint32_t jobs) {
    return sizeof(struct limits) + jobs * sizeof((struct limits *)NULL)->jobs[0];
}

struct limits *limits_new(uint64_t begun_ms, uint64_t time_ms, uint64_t execs, uint32_t jobs,
                          struct error *err) {
    struct limits *limits = shared_memory_new(size_for(jobs), err);
    if (!limits)
        return NULL;
    limits->begun_ms = begun_ms;
    limits->time_ms = MIN(time_ms, UINT64_MAX / 2); /* so that sums do not overflow */
    limits->max_execs = execs ? execs : UINT64_MAX;
    limits->job_count = jobs;
    limits->start_ms = LIMITS_NEVER;
    limits->stop_ms = LIMITS_NEVER;
    limits->unclaimed = limits->max_execs;
    return limits;
}

void limits_free(struct limits *limits) {
    if (limits)
        shared_memory_free(limits, size_for(limits->job_count));
}

static void set_once(_Atomic uint64_t *moment, uint64_t now_ms) {
    uint64_t unset = LIMITS_NEVER;
    atomic_compare_exchange_strong(moment, &unset, now_ms);
}

void limits_start(struct limits *limits, uint64_t now_ms) {
    set_once(&limits->start_ms, now_ms);
}

void limits_stop(struct limits *limits, uint64_t now_ms) {
    set_once(&limits->stop_ms, now_ms);
}

static bool has_started(const struct limits *limits) {
    return limits->start_ms != LIMITS_NEVER;
}

static uint64_t latest_punctual_end_ms(const struct limits *limits) {
    return limits->begun_ms + FREE_START_UP_MS + limits->time_ms;
}

uint64_t limits_end_ms(const struct limits *limits, uint64_t now_ms) {
    if (!limits->time_ms)
        return LIMITS_NEVER;
    uint64_t start_ms = has_started(limits) ? limits->start_ms : now_ms;
    uint64_t earliest_ms = start_ms + MIN(limits->time_ms, (uint64_t)LEAST_FUZZING_MS);
    return MAX(MIN(start_ms + limits->time_ms, latest_punctual_end_ms(limits)), earliest_ms);
}

uint64_t limits_cut_off_ms(const struct limits *limits, uint64_t now_ms) {
    if (!limits->time_ms)
        return LIMITS_NEVER;
    return MAX(limits->begun_ms + limits->time_ms + CUT_OFF_MS,
               limits_end_ms(limits, now_ms) + LEAST_WINDING_UP_MS);
}

uint64_t limits_triage_deadline_ms(const struct limits *limits, uint64_t now_ms) {
    if (!limits->time_ms)
        return LIMITS_NEVER;
    return MAX(latest_punctual_end_ms(limits), limits_end_ms(limits, now_ms) + LEAST_WINDING_UP_MS);
}

bool limits_reached(const struct limits *limits, uint64_t now_ms) {
    if (limits->stop_ms != LIMITS_NEVER || limits->execs >= limits->max_execs)
        return true;
    return now_ms >= (limits->execs ? limits_end_ms : limits_cut_off_ms)(limits, now_ms);
}

uint64_t limits_start_up_ms(const struct limits *limits) {
    return has_started(limits) ? limits->start_ms - limits->begun_ms : 0;
}

uint64_t limits_elapsed_ms(const struct limits *limits, uint64_t now_ms) {
    uint64_t start_ms = limits->start_ms;
    uint64_t until_ms = MIN(now_ms, (uint64_t)limits->stop_ms);
    return until_ms > start_ms ? until_ms - start_ms : 0;
}

bool limits_overrun(const struct limits *limits) {
    return limits->time_ms && has_started(limits) &&
           limits_end_ms(limits, limits->start_ms) > latest_punctual_end_ms(limits);
}

uint64_t limits_claim(struct limits *limits, uint32_t job, uint64_t wanted) {
    uint64_t left = limits->unclaimed;
    uint64_t claim = 0;
    do
        claim = MIN(left, wanted);
    while (!atomic_compare_exchange_weak(&limits->unclaimed, &left, left - claim));
    limits->jobs[job].claimed = claim;
    return claim;
}

void limits_settle(struct limits *limits, uint32_t job, uint64_t ran) {
    limits->unclaimed += atomic_exchange(&limits->jobs[job].claimed, 0) - ran;
    limits->execs += ran;
    limits->jobs[job].execs += ran;
}

uint64_t limits_execs(const struct limits *limits) {
    return limits->execs;
}

uint64_t limits_job_execs(const struct limits *limits, uint32_t job) {
    return limits->jobs[job].execs;
}
