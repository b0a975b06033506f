/* What it takes to start a target: its program, its environment, and words for a bad start. */
#pragma once

#include "base/strings.h"
#include "exec/executor.h"
#include "exec/process.h"

struct launch {
    char *program; /* an absolute path */
    struct strings environment;
};

/* Finds the program, and makes the user's environment with `config->env` on top. */
MUST_USE bool launch_prepare(struct launch *launch, const struct executor_config *config,
                             struct error *err);
void launch_free(struct launch *launch);

/* NULL if it is not set. */
const char *launch_get(const struct launch *launch, const char *name);
void launch_set(struct launch *launch, const char *name, const char *value);
/* Makes a sanitizer report quickly to a file, and abort. The user's other options stay. */
void launch_tune_sanitizers(struct launch *launch, const char *report_path);
/* Puts one of Backtalk's libraries before any that the user preloads. */
MUST_USE bool launch_preload(struct launch *launch, const char *library, struct error *err);

/* For a target whose processes have all ended before it was ready. Returns false. */
bool launch_explain_exit(const struct launch *launch, int wait_status, struct error *err);
/* Ends an error with the last lines that the target printed. Returns false. */
bool launch_add_output(const struct process *process, struct error *err);
