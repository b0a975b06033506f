/* The findings that a user has seen before, and has named with --known. */
#pragma once

#include "base/strings.h"
#include "oracle/bug.h"

struct known_finding {
    char *name;
    json_t *facts; /* of its finding.json; NULL if only the name is known */
};

/* Starts zeroed. */
struct known_findings {
    VEC(struct known_finding) entries;
};

/* Adds the findings in and below each path: finding folders, and what .talk files expect. An empty
 * folder is fine. A missing one is an error, and so is an entry that cannot be read, since its bug
 * would count as new, or hide one that is. */
MUST_USE bool known_findings_load(const struct strings *paths, struct known_findings *known,
                                  struct error *err);
void known_findings_free(struct known_findings *known);

bool known_findings_have(const struct known_findings *known, const struct bug *bug);
