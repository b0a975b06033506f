/* How an executor that plays a case step by step runs one of them. */
#pragma once

#include "talk/talk.h"

enum features_wanted { FEATURES_NONE, FEATURES_UNKNOWN, FEATURES_ALL };

struct step_options {
    enum features_wanted features;
    bool awaits_reply;  /* as CASE_AWAITS_REPLY */
    bool accepts_later; /* a later step accepts a connection that the target opens */
    bool last;          /* nothing follows before the target is reset */
};
