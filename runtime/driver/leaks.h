/* The monitors for lost blocks and for descriptors that stay open. They look at the target as a
 * case ends, and only raise suspicions: the oracles prove a leak by repeating the conversation.
 *
 * A search for lost blocks costs as much as a hundred cases. So the fuzzing loop gets one only when
 * a case leaves behind a set of blocks that none has left before, whatever its coverage, or when
 * there is time to spare. And it hears of each site ever more rarely. */
#pragma once

#include "base/base.h"

/* As the process becomes the bottom state. */
void leaks_on_snapshot(void);

/* The steps so far are to be frozen, so what they have left behind is no news in later cases. */
void leaks_freeze(void);
/* `work` is that of the step's record, and earns the time for searches. */
void leaks_end_step(uint32_t work);
/* For a case that has ended with the target idle. */
void leaks_end_case(void);

/* From the system call that has made a descriptor. Gives its site. */
uint32_t leaks_note_descriptor(uint32_t serial);
