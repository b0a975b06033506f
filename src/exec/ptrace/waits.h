/* What a sleeping thread waits for, as its system call shows. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

enum wait_kind {
    WAIT_INPUT, /* select() and its kin, accept(), and any call that is not listed here */
    WAIT_READ,  /* on one descriptor */
    WAIT_WRITE, /* likewise */
    WAIT_FILE_LOCK,
    WAIT_SLEEP,   /* for nothing but time */
    WAIT_FUTEX,   /* a lock, a condition, a semaphore, or the end of a thread */
    WAIT_SIGNAL,  /* pause() and sigsuspend() */
    WAIT_CHILD,   /* for its end */
    WAIT_NOTHING, /* the thread has just woken */
};

/* Zeroed, it is a wait for input without a time-out. */
struct thread_wait {
    enum wait_kind kind;
    bool timed;
    uint64_t timeout_ms; /* at most this much is left */
    int fd;              /* WAIT_READ and WAIT_WRITE */

    /* WAIT_FUTEX */
    uint64_t address;
    int operation;  /* without flags */
    bool shared;    /* with other processes, perhaps */
    uint32_t value; /* that the futex had */
};

struct thread_wait wait_of(struct buf *text, pid_t thread);

/* For a thread that was interrupted in a timed wait, and is stopped: ends the wait as if its time
 * were up. */
void wait_expire(pid_t thread);
