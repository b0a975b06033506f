/* Writes the records of a case. Each kind has a budget, and what exceeds it is left out. */
#pragma once

#include "model/object.h"
#include "shared/channel.h"

/* Whether another case is sure to fit. */
bool results_have_room(void);
void results_begin_case(void);

/* Appends a record, and gives the place for its data. */
void *results_add(enum record_type type, unsigned kind, size_t len);
void results_add_copy(enum record_type type, const void *data, size_t len);

/* For data of unknown length: gives the place and its size, and then appends what was written. */
void *results_reserve(size_t *room);
void results_commit(enum record_type type, size_t len);

/* Takes what is left of `io`, which may be NULL. With `joins`, it extends a like reply before it.
 */
void results_reply(enum channel_reply kind, unsigned connection, struct io *io, bool joins);
/* Whether there was one since the last RECORD_STEP. */
bool results_replied(void);
