/* What a run's figures say is wrong with it, and what to do. */
#pragma once

#include "base/strings.h"
#include "store/document.h"

/* Adds a sentence or two for each trouble, in printable ASCII, the gravest first. `status` is as
 * from overview_load(). */
void advice_collect(const json_t *status, struct strings *advice);
