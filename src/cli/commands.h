/* The commands. Each takes the arguments from its own name on, and returns the exit status. A
 * command that fills err leaves it to main() to print. */
#pragma once

#include "base/error.h"

enum { STATUS_CLEAN = 0, STATUS_FOUND = 1 };
