/* How a run shows that it goes on: a panel on a terminal or lines in a log, and the files that
 * follow it over time. */
#pragma once

#include "base/strings.h"
#include "store/document.h"

struct progress;

/* Borrows `dir`. */
MUST_USE struct progress *progress_new(const char *dir, const struct strings *command);
void progress_free(struct progress *progress);

/* Takes the table of reach.h out of the jobs' statistics, to be saved in a file of its own. */
void progress_take_reach(struct progress *progress, json_t *stats);

/* Shows the members of stats.json. The last call also prints the summary. */
MUST_USE bool progress_update(struct progress *progress, json_t *stats, bool last,
                              struct error *err);

/* Prints a line above the panel. */
void progress_say(struct progress *progress, const char *news);
