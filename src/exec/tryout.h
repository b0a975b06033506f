/* Starts one target with one set of settings after another.
 *
 * Under the runtime the target is frozen before it reads a varied file, and a try costs a fork.
 * Other executors, and targets that cannot be frozen there, get a whole start for each try. */
#pragma once

#include "exec/executor.h"

/* In place of a name or a value, this shows what the target compares that with. */
#define BAIT "zqxj"
bool settings_hold_bait(const struct settings *settings);

struct spec;
struct tryout;

/* Borrows the config, which must be settled, and the description, which may be NULL. Fails if the
 * target does not start as it is. */
MUST_USE struct tryout *tryout_new(const struct executor_config *config, const struct spec *spec,
                                   struct error *err);
void tryout_free(struct tryout *tryout);

/* Returns an executor at depth 0 that has no feature marked as known, or NULL if the target does
 * not start. The executor and the settings are borrowed until the next call. An earlier try may
 * have left files behind, unless `clean` asks for a new sandbox. */
struct executor *tryout_start(struct tryout *tryout, const struct settings *settings, bool clean);

/* Whether an edge has the same number in every try. */
bool tryout_keeps_edges(const struct tryout *tryout);

/* What the last start showed. */
struct try_report {
    struct buf output;    /* what the target printed */
    struct strings words; /* what it compared with BAIT */
    bool takes_path;      /* it has looked for a file of that name */
    bool was_frozen;
};

const struct try_report *tryout_report(const struct tryout *tryout);

/* For any executor: starts its target anew with other settings, and keeps what it knows of the
 * code. After false, which may also mean that it cannot do so, the executor can only be freed. */
MUST_USE bool executor_restart_with(struct executor *executor, const struct settings *settings);

/* Whether the target was watched as it started, and never named a varied file. */
bool tryout_found_files_unread(const struct tryout *tryout);
