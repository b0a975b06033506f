/* The code of a live target that is measured. The fuzzer shares this with each of its agents, which
 * fill it in, so a module is analysed once and its edges keep their numbers. The target itself
 * never has it mapped. */
#pragma once

#include "exec/executor.h"

enum { COVERAGE_MAX_MODULES = 1024, COVERAGE_MAX_PATH = 256 };

struct covered_module {
    char path[COVERAGE_MAX_PATH];
    uint32_t first; /* edge */
    uint32_t count; /* 0 for a module that is not measured */
    bool was_hit;
    bool has_counters; /* which are read; otherwise it gets breakpoints */
    uint64_t counters_offset;
    char problem[160]; /* why it cannot be measured although it should be, or empty */
};

struct coverage_map {
    bool source_chosen;
    bool has_stepped; /* a step has ended, and has reported what ran at its start */
    enum coverage_source source;
    uint64_t starts; /* of the target */
    uint32_t module_count;
    uint32_t edge_count;
    struct covered_module modules[COVERAGE_MAX_MODULES];
    uint32_t offsets[FEATURE_MAX_EDGES]; /* of each edge's block; ascending for breakpoints */
    uint8_t covered[FEATURE_MAX_EDGES];  /* the byte that its breakpoint replaces */
    uint8_t known[FEATURE_MAX_EDGES];    /* by the fuzzer: a bit for each bucket */
    bool runs_at_start[FEATURE_MAX_EDGES];
};
