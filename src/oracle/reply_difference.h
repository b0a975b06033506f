/* Compares the replies of two plays that differ only in a byte with which something was filled. */
#pragma once

#include "talk/talk.h"

struct reply_position {
    size_t step;
    uint8_t connection;
    size_t offset; /* in all that the step brought on that connection */
};

/* A play, and its fill. */
struct filled_play {
    const struct talk *talk;
    uint8_t fill;
};

/* These look at the steps from `first_step` on that both plays have, and give the first match. */

/* A byte that differs, or that only one has. */
bool replies_find_change(const struct talk *a, const struct talk *b, size_t first_step,
                         struct reply_position *found);
/* A byte that is each play's fill. */
bool replies_find_fill(struct filled_play a, struct filled_play b, size_t first_step,
                       struct reply_position *found);

/* Whether the position's step brought the same on its connection, or has the fill there. */
bool replies_agree_at(const struct talk *a, const struct talk *b, struct reply_position position);
bool replies_have_fill_at(struct filled_play play, struct reply_position position);

/* Appends the offsets that hold the fill in the position's reply, such as "4-7, 12". */
void replies_format_fill(struct filled_play a, struct filled_play b, struct reply_position position,
                         struct buf *out);
