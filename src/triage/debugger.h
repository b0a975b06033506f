/* Plays a conversation with gdb attached, which stops at the fault. */
#pragma once

#include "play/player.h"

/* `seen` is a play of the conversation that has faulted. gdb gets the terminal, and this returns
 * when the user leaves it. The player's target must have been configured as `debugged`. */
MUST_USE bool debugger_play(struct player *player, const struct talk *talk, const struct play *seen,
                            struct error *err);
