/* Plays a conversation again on the target as its users run it: over real sockets, in real time,
 * and without Backtalk's runtime. */
#pragma once

#include "oracle/examine.h"

enum real_outcome {
    REAL_NOT_TRIED, /* it waits for too long, or the target does not start that way */
    REAL_SAME_BUG,
    REAL_OTHER_BUG,
    REAL_PASSED,   /* with the same replies, and no bug */
    REAL_DIVERGED, /* the target answered otherwise, so the bug may not have been reached */
};

/* Starts zeroed. */
struct real_play {
    enum real_outcome outcome;
    bool lacked_time;        /* the conversation depends on more time than could be given to it */
    struct error failure;    /* if the target did not start */
    struct examination seen; /* unless it was not tried. Its environment names the executor */
};

/* `first` is what the examiner has just seen of the conversation, with or without a bug. Where that
 * play skipped the target's sleeps, this one waits for them. */
void real_sockets_play(const struct examiner *examiner, const struct examination *first,
                       struct real_play *real);

void real_play_free(struct real_play *real);
