/* Says where the edges lie that do not repeat when a case does. */
#pragma once

#include "binary/symbol_cache.h"
#include "exec/executor.h"

#include <jansson.h>

/* Starts zeroed. */
struct unstable {
    size_t located; /* how many of the edges are in `places` */
    json_t *places; /* counts by name */
    struct symbol_cache symbols;
};

void unstable_free(struct unstable *unstable);

/* Rows of `name` and `edges`, the most edges first. The list of edges may only grow. */
MUST_USE json_t *unstable_table(struct unstable *unstable, const struct executor *executor,
                                const uint32_t *edges, size_t count);
