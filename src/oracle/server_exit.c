/* A message ends the listening server with a status other than 0. */
#include "oracle/oracle.h"

const struct oracle oracle_server_exit = {.name = "server-exit", .outcome = OUTCOME_SERVER_FAILED};
