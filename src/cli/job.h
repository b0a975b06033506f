/* A worker of -j, in a process of its own. */
#pragma once

#include "cli/worker.h"

#include <stdatomic.h>

/* In memory that all of a run's processes share. */
struct job_board {
    atomic_bool stop;
    _Atomic uint64_t log_len;   /* of the whole packets in the log */
    _Atomic uint64_t execs;     /* done by all */
    _Atomic uint64_t unclaimed; /* what is left of --execs */
    _Atomic uint64_t claimed[]; /* by each worker, for the turn that it is in */
};

struct job {
    const struct options *options;
    const struct fuzz_inputs *inputs;
    struct job_board *board;
    uint32_t index;
    uint64_t salt;
    int socket; /* to the owner of the run */
    int log;    /* a file of packets: the whole corpus, which only grows */
};

/* Starts a target and fuzzes it until the board says stop. */
void job_run(const struct job *job);
