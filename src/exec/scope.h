/* Which of a target's modules get breakpoints. */
#pragma once

#include "exec/executor.h"

/* `instrumented` says that the target brings coverage of its own, so that nothing gets breakpoints
 * unless a pattern asks for it. */
bool scope_includes(const struct executor_config *config, const char *path, bool instrumented);
