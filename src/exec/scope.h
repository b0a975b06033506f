/* Which of a target's modules get breakpoints. */
#pragma once

#include "exec/executor.h"

/* `instrumented` says that the target brings coverage of its own, so that nothing gets breakpoints
 * unless a pattern asks for it. */
bool scope_includes(const struct executor_config *config, const char *path, bool instrumented);

/* A pattern with a slash is for the whole path, and any other for the file's name. That also
 * matches without its suffixes: libssl, libssl.so and lib*.3 all match libssl.so.3. */
bool scope_matches(const char *pattern, const char *path);
