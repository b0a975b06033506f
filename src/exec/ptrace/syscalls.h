/* The few system calls at which a live target stops for the agent. A seccomp filter picks them, so
 * all others run at full speed. */
#pragma once

#include "base/rng.h"
#include "exec/net/ports.h"
#include "exec/ptrace/timers.h"

#include <seccomp.h>

/* getrandom() is among them only if `seeded`, and all file_calls only if `has_roots`. */
MUST_USE scmp_filter_ctx syscalls_make_filter(bool seeded, bool has_roots);

/* For the process that is about to become the target. Its descendants inherit the filter. */
void syscalls_load_filter(scmp_filter_ctx filter);

/* What a task is about to do. */
struct trapped_syscall {
    enum trapped_kind {
        TRAPPED_NOTHING,   /* that the caller need know */
        TRAPPED_CALL_OUT,  /* connect or send to `destination` */
        TRAPPED_OPEN,      /* open a file for reading */
        TRAPPED_FILE_CALL, /* any other of file_calls */
        TRAPPED_EXEC,
        TRAPPED_MAP_CODE, /* map a file as code */
        TRAPPED_SET_TIMER,
        TRAPPED_MAKE_MEMFD,
    } kind;
    struct port destination;
    struct armed_timer timer;
};

/* For a task that the filter has stopped. Serves getrandom() from `rng` itself. */
struct trapped_syscall syscalls_examine(pid_t thread, pid_t process, struct rng *rng);
