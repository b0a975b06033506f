/* The server can never answer again. */
#include "oracle/oracle.h"

const struct oracle oracle_deadlock = {.name = "deadlock", .outcome = OUTCOME_DEADLOCKED};
