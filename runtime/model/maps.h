/* The list of its mappings that the target reads. A program may act on each, as a crash handler
 * does that tests or dumps all memory. So the runtime's gigabytes of reserved space are left out.
 */
#pragma once

#include "base/base.h"

/* A real descriptor of a file with that list. */
long maps_open(void);
