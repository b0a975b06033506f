/* The report as one HTML page, without a script and without a request to anywhere. */
#pragma once

#include "base/buf.h"
#include "store/document.h"

/* `runs` is an array of what report_data_load() gives. */
void page_render(struct buf *out, const json_t *runs);
