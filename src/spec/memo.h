/* Remembers what the description's functions gave. Mutation changes a field or two, so most calls
 * for a message repeat those for the one before. */
#pragma once

#include "script/script.h"

enum { MEMO_SLOTS = 1024, MEMO_KEY_BYTES = 160, MEMO_RESULT_BYTES = 32 };

/* Starts zeroed. */
struct call_cache {
    struct memo_slot {
        size_t key_len;
        uint8_t key[MEMO_KEY_BYTES];
        struct value result;
        uint8_t bytes[MEMO_RESULT_BYTES];
    } slots[MEMO_SLOTS];
};

/* script_call() for a function that uses no state. The result is valid until the next call. */
MUST_USE bool memo_call(struct call_cache *memo, struct script *script,
                        struct source_location place, struct value function,
                        const struct value *args, size_t count, struct value *result);
