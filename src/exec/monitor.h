/* A monitor watches for something inside the target, on behalf of an oracle. What it sees becomes a
 * notice in the step's result, and the case goes on. A set of monitors has a bit for each. */
#pragma once

enum monitor {
    /* Not a monitor of its own: the notices of the others get their places, which is slow. */
    MONITOR_PLACES,
    MONITORS,
};

enum { EVERY_MONITOR = (1U << MONITORS) - 1 };
