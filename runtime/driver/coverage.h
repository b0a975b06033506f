/* Edges, from the counters of clang's builds and the block-by-block calls of gcc's. */
#pragma once

#include "base/base.h"

void coverage_add_counters(uint8_t *begin, uint8_t *end);
void coverage_add_pcs(const uintptr_t *begin, const uintptr_t *end);
uintptr_t coverage_add_traced(void (*tracer)(void));
void coverage_enter_block(uint32_t block);
/* The range is being unmapped. */
void coverage_forget(struct range range);

enum coverage_report { COVERAGE_NOTHING, COVERAGE_UNKNOWN, COVERAGE_ALL };

/* Reports features, clears the counters, and gives their sum. */
uint32_t coverage_collect(enum coverage_report report);
/* Whether the page holds only counters, which collecting puts back as they were. */
bool coverage_clears(uintptr_t page);
