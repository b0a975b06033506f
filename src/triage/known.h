/* The findings that a user has seen before, by name. */
#pragma once

#include "base/strings.h"
#include "oracle/bug.h"

/* Adds the names of the findings in and below each path: those of finding folders, and those that
 * .talk files expect. An empty folder is fine, a missing one is an error. */
MUST_USE bool known_load(const struct strings *paths, struct strings *names, struct error *err);

bool known_has(const struct strings *names, const struct bug *bug);
