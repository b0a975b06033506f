/* Which state reached which code first, counted in edges by function. */
#pragma once

#include "store/document.h"

#define REACH_FILE "reach.json"
#define REACH_TABLE "function_table"

struct reach;

MUST_USE struct reach *reach_new(void);
void reach_free(struct reach *reach);

/* Counts an edge that leads to this offset in an ELF file. */
void reach_add(struct reach *reach, const char *module, uint64_t offset, const char *state);

/* Borrowed, and changed by reach_add(). Each row has a `name`, a source `file`, and
 * `edges_by_state`. Without symbols, a row is a page of code, and its file the module. */
json_t *reach_table(const struct reach *reach);
