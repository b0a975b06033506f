/* The tasks of a live target, that is, its threads and processes, and what they have been doing. */
#pragma once

#include "base/vec.h"
#include "exec/ptrace/waits.h"

struct followed_fault;

/* Why a task is to stop at its system calls, which otherwise only a few do. */
enum syscall_follow {
    FOLLOW_NOTHING,
    FOLLOW_OPEN,      /* for the descriptor that it gets */
    FOLLOW_FILE_CALL, /* for whether it succeeds */
    FOLLOW_LOADING,   /* until the loader has mapped all of a library */
};

struct traced_task {
    pid_t id;
    pid_t process;
    bool exiting;
    bool is_from_start; /* it was there when the target was ready */

    uint64_t spent_ns;       /* processor time, as last seen */
    uint64_t step_ns;        /* of that, in this step */
    uint32_t stops;          /* for us, in this step */
    struct thread_wait wait; /* as last seen */

    uint64_t code_kb;  /* of a process, when its memory was last measured */
    bool has_new_code; /* that has not been looked at */

    uint64_t sent_by_others; /* signals from other processes, as TASK_SIGNAL() bits */

    enum syscall_follow follow;
    uint64_t loading_at;          /* the code of the library, once it is mapped */
    struct followed_fault *fault; /* NULL, or one that its handler has yet to recover from */

    /* For sleeps.h */
    uint8_t cuts_left; /* how many of its waits may still be cut short in this step */
    bool polls;        /* it was in a brief wait for input when the step began */
    bool has_tick;     /* it was in a timed wait when the target was ready */
    bool being_cut;    /* its next stop is for that */
};

/* Starts zeroed. A pointer to a task lasts until the next change to the list. */
struct task_list {
    VEC(struct traced_task) all; /* the oldest first */
    struct buf text;             /* scratch space for what /proc says */
};

struct traced_task *tasks_find(const struct task_list *tasks, pid_t id);
struct traced_task *tasks_add(struct task_list *tasks, pid_t id);

/* The signals that the task's process has handlers for, or ignores, as TASK_SIGNAL() bits. */
#define TASK_SIGNAL(number) (1ULL << ((number)-1))
uint64_t tasks_caught_signals(struct task_list *tasks, pid_t id);
uint64_t tasks_ignored_signals(struct task_list *tasks, pid_t id);

struct activity {
    bool awake;       /* some task is not asleep */
    bool busy;        /* that, or one has run since the last look */
    pid_t busiest;    /* in this step */
    uint64_t most_ns; /* and its processor time, less what our breakpoints cost it */
};

void tasks_begin_step(struct task_list *tasks);
struct activity tasks_look(struct task_list *tasks);

/* For when all seem asleep: updates the wait of each. Returns false if one is awake after all. */
bool tasks_read_waits(struct task_list *tasks);
