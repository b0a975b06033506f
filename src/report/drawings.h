/* The pictures of the HTML report. Palettes are as in html.h. */
#pragma once

#include "base/buf.h"
#include "store/document.h"

/* Edges over time, stacked by the state that reached them first, with a mark for each finding. */
void draw_coverage(struct buf *out, const json_t *history, const json_t *palette,
                   const json_t *findings);

/* Edges over time, as a line for each run. A run is a row with a `history`. */
void draw_comparison(struct buf *out, const json_t *runs);

/* The states that reached the most, and the ways between them. Returns how many it shows. */
size_t draw_state_graph(struct buf *out, const json_t *run, const json_t *palette);

/* A bar for each source file, with a piece for each row of reach.h's table. */
void draw_code_map(struct buf *out, const json_t *functions, const json_t *palette);
