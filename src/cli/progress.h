/* How a run shows that it goes on: a panel on a terminal or lines in a log, and the files that
 * follow it over time. */
#pragma once

#include "base/strings.h"
#include "store/document.h"

struct progress;

/* Borrows both arguments. */
MUST_USE struct progress *progress_new(const char *dir, const struct strings *command);
void progress_free(struct progress *progress);

/* Takes the table of reach.h out of the workers' figures, to be saved in a file of its own. */
void progress_take_reach(struct progress *progress, json_t *stats);

/* Shows the members of stats.json. The last call also prints the summary. */
MUST_USE bool progress_update(struct progress *progress, json_t *stats, bool last,
                              struct error *err);

/* Makes room for a line of news. The panel comes back at the next update. */
void progress_hide(struct progress *progress);
