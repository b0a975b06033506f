/* Plays one case to the target, step by step, and records what comes of it. */
#pragma once

#include "shared/channel.h"

enum channel_outcome play_case(const struct channel_case *header);
