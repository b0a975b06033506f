/* The files that a live target has opened for reading although other users cannot read them. The
 * agent notes them in memory that it shares with the fuzzer. */
#pragma once

#include "base/strings.h"

#include <sys/types.h>

enum { PRIVATE_FILES_BYTES = 256 << 10 };

/* Starts zeroed, and only grows. */
struct private_file_log {
    _Atomic uint32_t len;
    char paths[PRIVATE_FILES_BYTES]; /* each ends with a NUL */
};

/* For the agent: a thread has opened `path` as `fd`. */
void private_files_note(struct private_file_log *log, pid_t thread, int fd, const char *path);

/* For the fuzzer: adds the paths from `*position` on that are private files outside the sandbox
 * too, unlike those that the target has made itself. */
void private_files_collect(const struct private_file_log *log, size_t *position,
                           struct strings *paths);
