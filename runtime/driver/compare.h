/* The operands of comparisons that failed, logged when the engine asks. */
#pragma once

#include "base/base.h"

extern bool comparing;

/* Finds the functions that our memcmp and its kin stand in front of. */
void compare_init(void);

/* Takes a channel_case's site. */
void compare_begin_case(uint16_t site);

void compare_integers(uintptr_t pc, unsigned width, bool constant, uint64_t a, uint64_t b);
void compare_strings(uintptr_t pc, const char *a, const char *b, size_t limit);
void compare_bytes(uintptr_t pc, const void *a, size_t a_len, const void *b, size_t b_len);

/* Reports what one step logged, and starts afresh. */
void compare_collect(void);
