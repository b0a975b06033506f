/* In a stream of lines, a mutated message need not be one request. These find where the server
 * takes one to begin, so that a bug is named after it. */
#pragma once

#include "talk/talk.h"

/* Appends a message of text as one step for each line, and any other as it is. */
void request_add_lines(struct talk *talk, const struct step *message);

/* The step at which the request begins that step `last` completes. The conversation has been
 * played, and its steps from `first_line` on are those of request_add_lines(). */
size_t request_first_step(const struct talk *played, size_t first_line, size_t last);
