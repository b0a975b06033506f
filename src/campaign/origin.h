/* How a conversation came into the corpus. */
#pragma once

enum talk_origin {
    ORIGIN_SEED,    /* the user's or the description's; a later start keeps it whole */
    ORIGIN_FUZZING, /* a later start keeps it as far as it reaches something new */
};
