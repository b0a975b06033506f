/* Measures how much of the time is the target's own, in a sample of the cases. */
#pragma once

#include "base/role.h"

enum { METER_ONE_IN = 31 };

struct meter {
    bool on;
    uint64_t entered; /* 0 while the runtime runs */
};

extern struct meter meter;

static inline void meter_enter_target(void) {
    if (UNLIKELY(meter.on))
        meter.entered = channel_cycles();
}

static inline void meter_leave_target(void) {
    if (UNLIKELY(meter.entered) && driven())
        channel->stats.target_cycles += (channel_cycles() - meter.entered) * METER_ONE_IN;
    meter.entered = 0;
}
