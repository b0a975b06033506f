/* Lines from a hint that are tried as a whole: a block, or settings that stand together. */
#pragma once

#include "base/strings.h"
#include "vary/line.h"

/* That of its first line. */
enum line_kind passage_kind(const char *passage);

/* The passage without the setting that the server's complaint names, for the caller to free. NULL
 * if that is the first, since the whole is then in the wrong place, or if it names none. */
MUST_USE char *passage_mend(const char *passage, struct view complaint);

/* For a short block, adds each form that lacks one of its settings but the first. An example often
 * has a line that restricts it, as to some clients or to TLS. */
void passage_add_thinner(const char *passage, struct strings *forms);
