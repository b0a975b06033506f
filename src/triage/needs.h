/* What a bug needs besides its conversation: written into the environment when the bug is
 * confirmed, and checked before a replay may say that the bug is gone. */
#pragma once

#include "oracle/examine.h"

/* Fills in the environment of a bug that the examiner has just seen, while its target still runs.
 * It lists every --env variable and helper, to be safe. */
void needs_record(const struct examiner *examiner, struct examination *seen);

/* Has the environment name the executor that the examiner used last. */
void needs_record_executor(const struct examiner *examiner, struct environment *environment);

/* Takes out the variables and helpers without which the bug still shows, and adds an inherited
 * variable without which it does not. Each costs a start. */
void needs_narrow(const struct examiner *examiner, struct examination *seen);

/* For a conversation that the player has just played without a bug, while its target still runs.
 * Appends a sentence for each thing that the bug needs and did not get, with the remedy. */
void needs_list_missing(const struct player *player, const struct talk *recorded, struct buf *out);
