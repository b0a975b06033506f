/* One step keeps the processor busy for longer than the time-out. */
#include "oracle/oracle.h"

static void identify(const struct observation *seen, struct symbolizer *symbolizer,
                     struct bug *bug) {
    bug_locate_sample(bug, symbolizer, seen->result->crash);
}

const struct oracle oracle_hang = {.name = "hang", .outcome = OUTCOME_HUNG, .identify = identify};
