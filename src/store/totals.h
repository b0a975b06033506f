/* Adding up statistics: of jobs, of the starts of a run, or of machines. */
#pragma once

#include <jansson.h>

/* Adds the counts of work done in `more` to those in `totals`, tables by the names of their rows.
 * What describes the present, such as edges or a queue's length, stays as `totals` has it. `more`
 * may be any JSON. */
void totals_add_past(json_t *totals, const json_t *more);

/* The same for figures that are as current as those in `totals`: of what describes the present,
 * the greater counts, and shares are averaged. `count` sets have been added so far. */
void totals_add_peer(json_t *totals, const json_t *more, size_t count);
