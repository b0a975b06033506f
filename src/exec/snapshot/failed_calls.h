/* The system calls that failed while a target started, which mostly say why it did not. */
#pragma once

#include "base/error.h"

#include "../../../runtime/shared/channel.h"

/* Adds the last few to an error, and the remedy for the newest that has one. */
void failed_calls_explain(const struct channel_target *target, struct error *err);
