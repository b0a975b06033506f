/* Coverage of a live target's processes, taken from outside, so that nothing need be loaded into
 * them. Clang's counters are read from their memory. Other code gets a breakpoint at each block,
 * which is lifted when it is first hit, so a process shows a block in only one step of a case. */
#pragma once

#include "base/vec.h"
#include "binary/layout.h"
#include "exec/ptrace/coverage_map.h"
#include "exec/step_options.h"

#include <sys/types.h>

/* Where a process has a measured module. */
struct placement {
    pid_t process;
    uint32_t module;
    uint64_t base;
    enum features_wanted armed; /* what its breakpoints or counters are set up for */
};

/* Starts zeroed but for the first two members. Without a map, all of these do nothing. */
struct ptrace_coverage {
    struct coverage_map *map;
    const struct executor_config *config;

    enum features_wanted wanted; /* in this step */
    bool starting;
    VEC(struct placement) placements;
    VEC(struct placement) in_fork_server;
    VEC(struct edge_hits {
        uint8_t count;
        uint8_t events; /* in a survey: a bit for each enum survey_event */
    })
    hits; /* by edge, in this step */
    VEC(uint32_t) hit_edges;
    struct buf scratch;
};

/* Takes note of the modules that a sleeping process has now. */
void ptrace_coverage_survey(struct ptrace_coverage *coverage, pid_t process);

/* The first survey, of all processes that serve. It settles the source of coverage. A virtual
 * machine gets none, since its code tells little about the program that it runs. */
void ptrace_coverage_choose_source(struct ptrace_coverage *coverage, const pid_t *processes,
                                   size_t count, bool is_virtual_machine);

/* Sets the breakpoints once, in the stopped process from which starts are forked. A block that runs
 * at start loses its own, so from then on only a step that wants all features shows it. */
void ptrace_coverage_prepare_fork_server(struct ptrace_coverage *coverage, pid_t server);
/* For a fork of that process. Returns whether it was prepared. */
bool ptrace_coverage_inherit(struct ptrace_coverage *coverage, pid_t child);

/* Whether the code that runs at this start is measured too. It then comes with the first step. As
 * under the runtime, that happens once, or it would count for the first state of every case. */
bool ptrace_coverage_measures_start(const struct ptrace_coverage *coverage);

void ptrace_coverage_begin_start(struct ptrace_coverage *coverage);
void ptrace_coverage_begin_step(struct ptrace_coverage *coverage, enum features_wanted wanted);
/* Appends the step's features, as ascending uint32_t, and gives their number. */
size_t ptrace_coverage_end_step(struct ptrace_coverage *coverage, struct buf *out);

/* For a task that has stopped at SIGTRAP. If the breakpoint is ours, readies the task to go on. */
MUST_USE bool ptrace_coverage_take_trap(struct ptrace_coverage *coverage, pid_t task,
                                        pid_t process);

void ptrace_coverage_forked(struct ptrace_coverage *coverage, pid_t parent, pid_t child);
void ptrace_coverage_executed(struct ptrace_coverage *coverage, pid_t process);
/* For a library that has just been mapped: it is measured at once. */
void ptrace_coverage_loaded(struct ptrace_coverage *coverage, pid_t process,
                            const struct module *library);
/* The last chance to read a process's counters. */
void ptrace_coverage_exiting(struct ptrace_coverage *coverage, pid_t task, pid_t process);
void ptrace_coverage_forget(struct ptrace_coverage *coverage, pid_t process);
