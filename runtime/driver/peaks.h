/* Feedback for code that is already covered: how far a step goes in directions that edges do not
 * show. channel.h lists the kinds. A value is rounded to a level, and reported only if that is
 * above the record that the executor has for its site.
 *
 * Copies are all measured (copies.h). Comparisons and stores are too many for that, so instrumented
 * code only counts them down, and every so many is a sample. A long loop or a long run of writes is
 * sure to be hit. When a sample beats a record, the engine plays the case again with all features,
 * and then every event is a sample. */
#pragma once

#include "base/base.h"
#include "shared/channel.h"

extern bool peaks_measuring;
/* Instrumented code decrements it at each event, and calls peaks_sample() when it is negative. */
extern int32_t peaks_countdown;

/* Takes any address above the first frame of the main thread. */
void peaks_init(const void *stack_top);

void peaks_begin_step(const struct channel_case *header, const struct channel_step *step);
/* Returns how many events the samples stand for. */
uint64_t peaks_end_step(void);

/* `write_end` is the address after a store's last byte, or 0 for a comparison. */
void peaks_sample(uintptr_t pc, uintptr_t write_end);

/* A copy fills `len` bytes from `to`. `room` is what the object has from there on, or SIZE_MAX if
 * the caller does not know. */
void peaks_note_copy(uintptr_t pc, const void *to, size_t len, size_t room);
