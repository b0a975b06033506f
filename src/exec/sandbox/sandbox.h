/* Private user, mount, pid, network, IPC and UTS namespaces, on a throwaway view of the files.
 * docs/sandbox.md says what a target finds there. Each error ends with the remedies. */
#pragma once

#include "exec/process/process.h"

#include <sys/types.h>

/* Like fork(), with the child as pid 1 of a new sandbox. No fork handlers run, so the caller must
 * have only one thread. */
MUST_USE pid_t sandbox_fork(struct error *err);

/* The parent's part, which comes first. */
MUST_USE bool sandbox_map_ids(pid_t child, struct error *err);

/* The child's part. The config tells where the target is likely to write. */
MUST_USE bool sandbox_enter(const struct process_config *config, struct far_ends *ends,
                            struct error *err);
MUST_USE bool sandbox_add_serial_line(const char *path, int *far_end, struct error *err);

/* Writes to a file of /proc. Its error has no remedies. */
MUST_USE bool sandbox_write_setting(const char *path, const char *text, struct error *err);
