/* Coverage of a live target's processes, taken from outside, so that nothing need be loaded into
 * them. Clang's counters are read from their memory. Other code gets a breakpoint at each block,
 * which is lifted when it is first hit, so a process shows a block in only one step of a case. */
#pragma once

#include "base/vec.h"
#include "exec/ptrace/live.h"
#include "exec/ptrace/map.h"

#include <sys/types.h>

struct placement {
    pid_t process;
    uint32_t module;
    uint64_t base;
    enum live_features armed;
};

/* Starts zeroed but for the first two members. Without a map, all of these do nothing. */
struct gauge {
    struct live_map *map;
    const struct executor_config *config;

    enum live_features wanted; /* in this step */
    bool starting;
    VEC(struct placement) placements;
    VEC(struct placement) in_origin;
    VEC(uint8_t) hits; /* by edge, in this step */
    VEC(uint32_t) hit_edges;
    struct buf scratch;
};

/* Takes note of the modules that a sleeping process has now. */
void gauge_survey(struct gauge *gauge, pid_t process);

/* The first survey, of all processes that serve. It settles the source of coverage. `managed` says
 * that their code is a virtual machine's, which tells little about the program. */
void gauge_choose_source(struct gauge *gauge, const pid_t *processes, size_t count, bool managed);

/* Sets the breakpoints once, in the stopped process from which starts are forked. A block that runs
 * at start loses its own, so from then on only a step that wants all features shows it. */
void gauge_prepare_origin(struct gauge *gauge, pid_t origin);
/* For a fork of that process. Returns whether it was prepared. */
bool gauge_inherit(struct gauge *gauge, pid_t child);

void gauge_begin_start(struct gauge *gauge);
void gauge_begin_step(struct gauge *gauge, enum live_features wanted);
/* Appends the step's features, as ascending uint32_t, and gives their number. */
size_t gauge_end_step(struct gauge *gauge, struct buf *out);

/* For a task that has stopped at SIGTRAP. If the breakpoint is ours, readies the task to go on. */
MUST_USE bool gauge_take_trap(struct gauge *gauge, pid_t task, pid_t process);

void gauge_forked(struct gauge *gauge, pid_t parent, pid_t child);
void gauge_executed(struct gauge *gauge, pid_t process);
/* The last chance to read a process's counters. */
void gauge_exiting(struct gauge *gauge, pid_t task, pid_t process);
void gauge_forget(struct gauge *gauge, pid_t process);
