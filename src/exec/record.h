/* Writes what a target answered into the steps that it answered. */
#pragma once

#include "exec/result.h"

/* Replaces the replies of `count` steps with the result's. Steps that never began get none. */
static inline void record_replies(struct step *steps, size_t count, const struct result *result) {
    for (size_t i = 0; i < count; i++) {
        step_clear_replies(&steps[i]);
        for (size_t k = 0; i < result->step_count && k < result->steps[i].reply_count; k++) {
            const struct reply_view *reply = &result->steps[i].replies[k];
            step_add_reply(&steps[i], reply->kind, reply->connection, reply->data);
        }
    }
}
