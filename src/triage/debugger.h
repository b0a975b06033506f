/* Plays a conversation with gdb attached, which stops at the fault. */
#pragma once

#include "oracle/examine.h"

/* `seen` has the conversation and its bug. gdb gets the terminal, and this returns
 * when the user leaves it. The player's target must have been configured as `debugged`. */
MUST_USE bool debugger_play(struct player *player, const struct examination *seen,
                            struct error *err);
