/* The threads and processes of a live target, all traced by the calling process. */
#pragma once

#include "exec/live_agent.h"

#include <sys/types.h>

/* Starts zeroed. */
struct tasks {
    VEC(struct task {
        pid_t id;
        pid_t process;
        uint64_t spent_ns; /* processor time, as last seen */
        uint64_t step_ns;  /* of that, since tasks_mark() */
    })
    list;
    pid_t first;
    int exit_status; /* of the first */
    pid_t stricken;  /* stopped at a fatal signal, or 0 */
    struct buf text;
};

/* Fails with errno set. */
MUST_USE bool tasks_start(struct tasks *tasks, const struct process_config *config);

/* Lets every task that has stopped go on, but for one with a fatal signal. Never blocks. */
void tasks_tend(struct tasks *tasks);

struct activity {
    bool busy;        /* some task is not asleep, or has run since the last look */
    pid_t busiest;    /* since tasks_mark() */
    uint64_t most_ns; /* and its time */
    uint64_t bytes;   /* of memory, in all processes */
};

void tasks_mark(struct tasks *tasks);
struct activity tasks_look(struct tasks *tasks);

/* Stops a task if need be, and fills in where it stands. Appends its stack and its maps. */
void tasks_examine(struct tasks *tasks, pid_t id, struct agent_report *report, struct buf *out);
