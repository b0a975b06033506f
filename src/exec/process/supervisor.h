/* The process between the fuzzer and the target: pid 1 of the sandbox, or a subreaper without one.
 * It ends, and takes every descendant along, when the fuzzer's end of `control` closes. */
#pragma once

#include "exec/process/process.h"

enum { OUTPUT_KEPT_BYTES = 64 << 10 };

/* The supervisor's ends of its channels to the fuzzer. */
struct supervisor_fds {
    int control;    /* packets: a byte comes when it may begin; a process_status goes on change */
    int startup;    /* closes once the program runs, or after a struct error */
    int output;     /* the target writes here */
    int output_tap; /* the fuzzer reads here, and the supervisor drops what it has no use for */
    int tap_lock;   /* an empty file, which either locks while it reads there */
};

/* Runs in a new child that has all signals blocked. The config's cwd must be absolute. */
NORETURN void supervisor_run(const struct process_config *config, const struct supervisor_fds *fds);
