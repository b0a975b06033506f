/* Tells whether anything in the sandbox's files has changed. */
#pragma once

#include "base/util.h"

/* A descriptor of the layer that takes all changes, or -1. Needs the sandbox's privileges. */
int files_open_changes(void);

/* Differs after any change to that layer. */
uint64_t files_fingerprint(int changes);
