/* The live status of a run, as lines for a terminal. */
#pragma once

#include "base/buf.h"
#include "store/document.h"

struct screen_style {
    unsigned columns;
    unsigned rows;
    bool colour;
    bool unicode;
};

/* Appends whole lines that fit the style's size, and returns how many. Less important ones give way
 * first. `status` is as from overview_load(), `history` as from history_load(). */
unsigned screen_render(struct buf *out, const json_t *status, const json_t *history,
                       struct screen_style style);
