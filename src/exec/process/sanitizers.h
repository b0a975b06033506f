/* Which sanitizers a target was built with, as its files show. All results are enum sanitizer. */
#pragma once

#include "exec/process/process.h"
#include "talk/environment.h"

/* For one program or library. SANITIZER_UNDEFINED means that its code has the checks, since the
 * runtimes of clang's other sanitizers bring UBSan's along whether or not it is used. */
unsigned sanitizers_in_file(const char *path);

/* For all that the target's processes have mapped now. This reads each of those files. */
unsigned process_sanitizers(const struct process *process);
