/* The monitors for lost blocks and for descriptors that stay open. They look at the target as a
 * case ends, and only raise suspicions: the oracles prove a leak by repeating the conversation.
 *
 * A search for lost blocks costs as much as a hundred cases, so the fuzzing loop has time for few.
 * They go first to a case that leaves a block from a new site behind, then to one with new
 * coverage, then to one that leaves a new set of sites, and then to any. The loop hears of each
 * site ever more rarely. */
#pragma once

#include "base/base.h"

/* As the process becomes the bottom state. */
void leaks_on_snapshot(void);

/* The steps so far are to be frozen, so what they have left behind is no news in later cases. */
void leaks_freeze(void);
/* `work` is that of the step's record, and earns the time for searches. */
void leaks_end_step(uint32_t work, bool has_new_features);
/* For a case that has ended with the target idle. */
void leaks_end_case(void);

/* From the system call that has made a descriptor. Gives its site. */
uint32_t leaks_note_descriptor(uint32_t serial);
