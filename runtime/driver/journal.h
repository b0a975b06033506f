/* Changes to a rewinding clone's mappings. What a case maps anew is simply unmapped again. What
 * the snapshot has too must stay mapped, or its pages would be lost, so a change to that is
 * imitated by other means, or else requires a fresh fork.
 *
 * Each function returns true if it has done the job, and false if the caller should. */
#pragma once

#include "base/base.h"

void journal_begin(void);
void journal_end(void);
/* Puts the mappings back, but not what is in them. */
void journal_rewind(void);

/* Whether this is a rewinding clone that still has all of its snapshot's areas, as they were. */
bool journal_keeps_areas(void);
/* Where the mappings lie that the case has made. */
struct range journal_fresh(void);
/* What a sanitizer notes about those. It is blank in the snapshot, and can be megabytes long. So it
 * is dropped, where other pages are copied back. */
struct range journal_fresh_shadow(void);

/* For a readable mapping that the case has just made. */
void journal_note_fresh(struct range range, bool is_file);

/* Whether a rewind needs any of the range. */
bool journal_must_keep(struct range range);

bool journal_unmap(struct range range);
bool journal_protect(struct range range, int prot);
bool journal_discard(struct range range);
/* MAP_FIXED. `blank` is for private anonymous memory. */
bool journal_replace(struct range range, int prot, bool blank);
bool journal_move(struct range from, struct range to);
