/* Regular expressions over bytes. A match that takes too long counts as none. */
#pragma once

#include "base/map.h"
#include "script/script.h"

enum anchoring { MATCH_ANYWHERE, MATCH_START, MATCH_WHOLE };

struct pattern;

/* Owns the patterns, and compiles each text once. Starts zeroed. */
struct patterns {
    VEC(struct pattern *) all;
    struct map by_text;
};

void patterns_free(struct patterns *patterns);

/* Compiles an argument. NULL after an error. */
const struct pattern *pattern_from_argument(struct patterns *patterns, struct call *call,
                                            size_t index, enum anchoring anchoring);

/* `found` is the first group, or the whole match where the pattern has none. `end` is where the
 * match ends. Either may be NULL. */
bool pattern_match(const struct pattern *pattern, struct view subject, struct view *found,
                   size_t *end);
