/* The services that a target needs beside it, as --helper names them. */
#pragma once

#include "base/buf.h"
#include "exec/process/process.h"

#define HELPERS_PARENT_NAME "bt-helpers"

/* Runs the config's helpers in turn, each by `sh -c` once the one before has come to rest. They
 * print to `output`. Gives their parent, the ancestor of them all, or -1. It is a child that only
 * waitpid() with __WALL sees. */
MUST_USE pid_t helpers_start(const struct process_config *config, int output, struct error *err);

/* False if there is no parent, or the helpers have only prepared something and are gone. */
bool helpers_run(pid_t parent);

/* A look at the parent's descendants. Starts zeroed. */
struct helpers_watch {
    uint64_t spent_ns;
    struct buf text;
};

/* Whether any of them is awake, or has run since the last look. */
bool helpers_busy(pid_t parent, struct helpers_watch *watch);
/* Only the first of those. */
bool helpers_awake(pid_t parent);
