/* What the tracer does with a task that has stopped. Each of these leaves it stopped. */
#pragma once

#include "exec/ptrace/tracer.h"

enum signal_action { SIGNAL_DELIVER, SIGNAL_DROP, SIGNAL_FATAL };

enum signal_action stop_at_signal(struct tracer *tracer, struct traced_task *task, int signal);

/* At a call that the filter has picked. */
void stop_at_filter(struct tracer *tracer, struct traced_task *task);
/* At the entry or exit of any call, while the task is being followed. */
void stop_at_syscall(struct tracer *tracer, struct traced_task *task);

void stop_at_exec(struct tracer *tracer, struct traced_task *task);
void stop_at_exit(struct tracer *tracer, struct traced_task *task, int wait_status);

/* Ends the following of the task's caught fault, which is a crash unless it was survived. */
void stop_following_fault(struct tracer *tracer, struct traced_task *task);
/* Sets the report hooks that the task's process lacks. */
void stop_place_hooks(struct tracer *tracer, const struct traced_task *task);
