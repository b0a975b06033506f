/* Takes the target's own strings as words to try. */
#pragma once

#include "engine/engine.h"

/* From the server's program, and from the libraries in which the engine has seen much of the code
 * that conversations run. The strings of the others would only thin them out. */
void keywords_gather(struct dictionary *words, const struct executor_config *target,
                     const struct executor *executor, const struct engine *engine);
