/* The stack of frozen processes. Each holder is the parent of the next, and the top one forks the
 * workers that run cases. A worker whose case freezes becomes the new top holder. */
#pragma once

#include "base/base.h"

/* Where the driver begins, on its own stack, in every process of the target. */
NORETURN void holder_main(void);
