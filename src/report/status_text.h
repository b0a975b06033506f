/* The totals, states and findings of a run as plain text, which `backtalk status` prints. */
#pragma once

#include "store/document.h"

/* `status` is what overview_load() gave for `dir`. Control characters come out escaped. */
void status_text_render(struct buf *out, const char *dir, const json_t *status);
