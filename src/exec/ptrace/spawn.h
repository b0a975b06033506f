/* Executes the target as a traced child. */
#pragma once

#include "exec/process/process.h"

#include <seccomp.h>

/* Gives a child that has stopped at its exec, or at its exit if that failed. Its descendants are
 * traced too, and all have the filter. On failure, gives -1 with errno set. */
MUST_USE pid_t spawn_traced(const struct process_config *config, scmp_filter_ctx filter);
