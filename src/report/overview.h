/* All that a run folder or a shared folder tells about a campaign. It only reads. */
#pragma once

#include "store/document.h"

/* The members of stats.json, with `running` and finding_table. A run also has its `command`, and a
 * shared folder its machine_table. */
MUST_USE json_t *overview_load(const char *dir, struct error *err);
