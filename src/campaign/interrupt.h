/* Ctrl-C and SIGTERM, as requests to end a campaign in good order. */
#pragma once

#include <stdbool.h>

/* Installs the handlers, which forked jobs inherit. A second Ctrl-C kills the process. */
void interrupt_catch(void);

bool interrupt_requested(void);
