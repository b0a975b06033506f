/* The ports that a message may name for a further connection. */
#pragma once

#include "base/buf.h"

enum { MENTION_MAX = 8 };

struct mentions {
    uint16_t ports[MENTION_MAX];
    size_t count;
};

/* Numbers from 1024 to 65535 in a short text, written in decimal or as the two bytes that end a
 * list with commas. The last comes first. */
struct mentions mentions_in(struct view message);

bool mentions_have(const struct mentions *mentions, uint16_t port);
