/* One case touches more new memory than --memory allows. */
#include "oracle/oracle.h"

static void identify(const struct observation *seen, struct symbolizer *symbolizer,
                     struct bug *bug) {
    bug_locate_sample(bug, symbolizer, seen->result->crash);
}

const struct oracle oracle_out_of_memory = {
    .name = "out-of-memory", .outcome = OUTCOME_OUT_OF_MEMORY, .identify = identify};
