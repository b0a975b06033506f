/* The monitors that a live target has: those of commands, paths and costs. The agent writes their
 * notices into a log, which goes to the fuzzer with the step's report. */
#pragma once

#include "exec/ptrace/tracee.h"

enum { NOTICE_LOG_MAX_NOTICES = 64, NOTICE_LOG_MAX_BYTES = 32 << 20 };

/* Starts zeroed but for the roots. */
struct live_monitors {
    const char *roots; /* as in struct launch */
    unsigned on;
    struct buf log;
    size_t count; /* of the notices in it */
};

void monitors_clear(struct live_monitors *monitors);

/* Each of these is for a thread that has stopped: in a fork, before an exec, and after a call. */
void monitors_note_fork(struct live_monitors *monitors, pid_t thread);
void monitors_note_exec(struct live_monitors *monitors, pid_t thread);
void monitors_note_file_call(struct live_monitors *monitors, pid_t thread,
                             const struct user_regs_struct *registers);

void monitors_note_cost(struct live_monitors *monitors, uint64_t ns, uint64_t bytes);

/* For the fuzzer. Its notices borrow from the log that it has read. */
struct notice_list {
    struct notice notices[NOTICE_LOG_MAX_NOTICES];
    struct crash places[NOTICE_LOG_MAX_NOTICES];
    size_t count;
};

/* Stops at whatever is not a notice. */
void notice_list_read(struct notice_list *list, struct view log);
