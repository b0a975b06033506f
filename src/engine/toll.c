#include "engine/toll.h"

enum { AFTERMATH_CASES = 256, MEMORY_CASES = 8192 };

int64_t toll_settle(struct toll *toll, uint64_t run_ns) {
    double cases = (double)toll->calm_cases;
    double excess_ns =
        (double)run_ns - (double)toll->run_ns - (double)toll->calm_ns - cases * toll->usual_ns;
    bool shadowed = toll->crashed || toll->aftermath;
    if (!shadowed)
        toll->usual_ns += excess_ns / (cases + MEMORY_CASES);
    toll->aftermath =
        toll->crashed ? AFTERMATH_CASES : toll->aftermath - MIN(toll->aftermath, toll->calm_cases);
    toll->run_ns = run_ns;
    toll->calm_cases = toll->calm_ns = 0;
    toll->crashed = false;

    int64_t cost_ns = shadowed ? (int64_t)excess_ns : 0;
    toll->total_ns += cost_ns;
    return cost_ns;
}
