/* Asks the kernel which pages a clone has in memory, and which of them are its alone. */
#pragma once

#include "base/base.h"

enum page_state {
    PAGE_INHERITED, /* still the snapshot's, the file's or the zero page */
    PAGE_WRITTEN,   /* copied on a write, or swapped out and so perhaps that */
};

typedef bool (*page_visitor)(uintptr_t page, enum page_state state, const void *context);

/* A real fork must open it anew. That happens on first use, unless it is done before. */
void pagemap_forget(void);
bool pagemap_open(void);
/* No page has become the process's own while this stays the same. */
long pagemap_count_faults(void);
/* Brings in the pages of a new mapping, without adding to that count. */
void pagemap_populate(struct range range, bool for_writing);
/* Visits the pages of the range that are present. Gives false if that failed, or a visit did. */
bool pagemap_each(struct range range, page_visitor visit, const void *context);
/* Zeroes writable memory. To drop its pages would hide from the rewind that they changed. */
bool pagemap_blank(struct range range);
