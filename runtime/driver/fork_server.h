/* The driver: plays the executor's cases against the model of the kernel.
 *
 * A snapshot is a process of the target that stands still where it waits for input. Snapshots form
 * a stack, in which each is the parent of the next. The top one is a fork server: it forks a clone,
 * which runs cases (play.h) and is put back after each (rewind.h) or replaced. A case can ask that
 * its clone become the new top snapshot.
 *
 * The rest of this folder decides when a step is over (settle.h) and how a case ended (ending.h),
 * and collects feedback (coverage.h, compare.h, peaks.h) into records for the executor (results.h).
 */
#pragma once

#include "base/base.h"

/* Where the driver begins, on its own stack, in every process of the target. */
NORETURN void fork_server_main(void);
