/* Large blocks that a rewinding clone maps in case after case, as an allocator does. Their pages
 * are kept from one case to the next, since blanking a page is far cheaper than faulting it in. */
#pragma once

#include "base/base.h"

enum { SPARES_LEAST_BYTES = 64 << 10, SPARES_MOST_BYTES = 4 << 20 };

void spares_init(void);
/* In a fresh clone, and when one becomes a snapshot. */
void spares_begin(void);
void spares_end(void);

/* For private, writable, anonymous memory at new addresses. Returns true if it has mapped that. */
bool spares_lend(struct range range);
/* Before the range is unmapped. */
void spares_take_back(struct range range);
/* Before any other change to its mapping. */
void spares_give_away(struct range range);
