/* A fork server: the target, held at its program's entry, from which each start is forked. Loading
 * libraries is most of a small server's start, and a fork at the entry is as good as a new start.
 * Nothing is loaded into the target: the held process is made to call clone() through ptrace. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>
#include <sys/user.h>

/* Starts zeroed. */
struct fork_server {
    pid_t held;    /* or 0 */
    pid_t awaited; /* on its way to the entry, or 0 */
    bool unfit;    /* a fork of this target is no true start */
    unsigned forks;

    uint64_t entry;
    long first_word; /* of code there */
    size_t descriptors;
    struct user_regs_struct registers;
    bool has_loader; /* which has told the kernel of the first thread by then */
    uint64_t robust_list, robust_list_len;
    struct buf text;
};

/* For a traced process that has stopped at its exec: makes it trap at its entry. */
void fork_server_await(struct fork_server *server, pid_t process);

/* For a task that has stopped at SIGTRAP. If that is the entry, either holds the process, which
 * must be `alone` for that, or readies it to go on. */
MUST_USE bool fork_server_take_trap(struct fork_server *server, pid_t task, bool alone);

/* Gives a child of ours, traced and stopped at the entry, or 0. */
pid_t fork_server_fork(struct fork_server *server);

/* Whether we have no child but the held one. */
bool fork_server_is_only_child(struct fork_server *server);

/* Kills the held process, which is the caller's to reap, and holds no other. */
void fork_server_give_up(struct fork_server *server);
