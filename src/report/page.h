/* The report as one HTML page, without a script and without a request to anywhere.
 *
 * All of report/ draws from JSON, so that a live run, a finished one and a sync folder look alike.
 * overview.h loads the totals, and report_data.h adds the findings' texts and masks what is
 * private. screen.h, status_text.h, this page, sarif.h and afl.h each render that. history.h and
 * reach.h keep the records behind the charts, and census.h is the counting of `backtalk coverage`.
 */
#pragma once

#include "base/buf.h"
#include "store/document.h"

/* `runs` is an array of what report_data_load() gives. */
void page_render(struct buf *out, const json_t *runs);
