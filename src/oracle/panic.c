/* A Go or Rust panic, also one that the program recovers from. */
#include "oracle/oracle.h"

const struct oracle oracle_panic = {.name = "panic", .outcome = OUTCOME_PANICKED};
