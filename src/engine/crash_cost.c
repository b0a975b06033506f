#include "engine/crash_cost.h"

enum { AFTERMATH_CASES = 256, MEMORY_CASES = 8192 };

int64_t crash_cost_update(struct crash_cost *crash_cost, uint64_t run_ns) {
    double cases = (double)crash_cost->clean_cases;
    double excess_ns = (double)run_ns - (double)crash_cost->run_ns - (double)crash_cost->clean_ns -
                       cases * crash_cost->usual_ns;
    bool shadowed = crash_cost->crashed || crash_cost->aftermath;
    if (!shadowed)
        crash_cost->usual_ns += excess_ns / (cases + MEMORY_CASES);
    crash_cost->aftermath =
        crash_cost->crashed
            ? AFTERMATH_CASES
            : crash_cost->aftermath - MIN(crash_cost->aftermath, crash_cost->clean_cases);
    crash_cost->run_ns = run_ns;
    crash_cost->clean_cases = crash_cost->clean_ns = 0;
    crash_cost->crashed = false;

    int64_t cost_ns = shadowed ? (int64_t)excess_ns : 0;
    crash_cost->total_ns += cost_ns;
    return cost_ns;
}
