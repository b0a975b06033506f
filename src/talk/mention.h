/* Guesses which ports a message names for a further connection. This is for work that has no
 * description to ask: importing a capture, recording a client, drafting and exporting. Fuzzing and
 * replay never guess, but take the port from the description's rule. */
#pragma once

#include "base/buf.h"

enum { MENTION_MAX = 8 };

struct mentions {
    uint16_t ports[MENTION_MAX];
    size_t count;
};

/* Numbers from 1024 to 65535 in a short text, the last one first. A number is read in decimal, or
 * in FTP's notation, as the two bytes that end a list with commas: 127,0,0,1,156,64 is 40000. */
struct mentions mentions_in(struct view message);

bool mentions_have(const struct mentions *mentions, uint16_t port);
