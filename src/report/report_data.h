/* All that a report says about one run or shared folder, as JSON that may hold any text. */
#pragma once

#include "store/document.h"

/* The members of overview_load(), with the folder's `name`, its `history`, reach.h's table, and
 * the run's `started_in`. Each finding also has its `stack`, `conversation` and `report`, as far
 * as they can be read. Nothing private is left in it, nor a password of --set. */
MUST_USE json_t *report_data_load(const char *dir, struct error *err);
