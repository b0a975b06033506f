/* The threads and processes of a live target, all traced by the calling process. */
#pragma once

#include "base/rng.h"
#include "exec/net/ports.h"
#include "exec/ptrace/agent.h"
#include "exec/ptrace/calls.h"
#include "exec/ptrace/coverage.h"
#include "exec/ptrace/origin.h"

#include <sys/types.h>

struct task {
    pid_t id;
    pid_t process;
    uint64_t spent_ns; /* processor time, as last seen */
    uint64_t step_ns;  /* of that, since tasks_mark() */
    uint32_t stops;    /* for us, since then */
    uint64_t code_kb;  /* of a process, as of tasks_weigh() */
    bool has_new_code; /* that has changed; for the caller to clear */
    enum rest rest;    /* as last seen */
    bool ticks;        /* it lingered at the mark already, as a loop with a timer does */
    uint8_t hurries;   /* how many of its sleeps may still be cut short in this step */
    bool hurried;      /* its next stop is for that */
};

/* Starts zeroed but for the members up to `owner`. */
struct tasks {
    struct gauge *gauge;
    bool seeded;
    /* Called before a task connects or sends to an address. */
    void (*on_call)(void *owner, const struct port *destination);
    void *owner;

    bool starting; /* a fault that the target handles now is one that it means to have */
    bool managed;  /* there was such a fault, as in a virtual machine; only unhandled ones count */
    VEC(struct task) list;
    pid_t first;
    int wait_status; /* of the first */
    pid_t stricken;  /* stopped at a fatal signal, or 0 */
    int fatal_signal;
    struct rng rng;
    struct origin origin;
    struct rng rng_at_origin;
    uint64_t code_kb_at_origin;
    struct buf text;
};

/* Fails with errno set. If `seeded`, the second start leaves an origin for those after it. */
MUST_USE bool tasks_start(struct tasks *tasks, const struct process_config *config, uint64_t seed);

/* Kills them all but the origin, and waits until each is gone. */
void tasks_kill(struct tasks *tasks);

/* Lets every task that has stopped go on, but for one with a fatal signal. Never blocks. Returns
 * whether any had stopped or ended. */
bool tasks_tend(struct tasks *tasks);

struct activity {
    bool awake;       /* some task is not asleep */
    bool busy;        /* that, or one has run since the last look */
    pid_t busiest;    /* since tasks_mark() */
    uint64_t most_ns; /* and its time */
};

void tasks_mark(struct tasks *tasks);
struct activity tasks_look(struct tasks *tasks);

/* Gives the bytes of memory in all processes. */
uint64_t tasks_weigh(struct tasks *tasks);

/* For when all sleep. Wakes those that wait for nothing but time, and returns whether any is
 * awake now. One that was already doing so at the mark is taken to do chores, or to poll: it is
 * woken once, and only if `unanswered` is set. Only then, too, is one that has begun to linger. */
bool tasks_hurry(struct tasks *tasks, bool unanswered);

/* Stops a task if need be, and fills in where it stands. Appends its stack and its maps. */
void tasks_examine(struct tasks *tasks, pid_t id, struct agent_report *report, struct buf *out);
