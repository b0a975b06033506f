/* A job of -j, in a process of its own. It sends its results to the pool through a socket, and
 * reads those of the other jobs from the pool's log. */
#pragma once

#include "campaign/job.h"

/* What a forked job inherits from the pool. */
struct pool_link {
    uint32_t sender; /* for its packets */
    int socket;
    int log;                   /* a file of JOB_PACKET_FIND, which only grows */
    _Atomic uint64_t *log_len; /* of the whole packets in it, in shared memory */
};

/* Starts a target and runs the job, whose host it fills in. A failure goes to the pool. */
void forked_job_run(struct job_config job, struct pool_link link);
