/* Where a conversation repeats what the target said, for a script that has no description. */
#pragma once

#include "spec/spec.h"
#include "talk/export.h"

/* Adds the fields that are plain copies of a part of a reply. Returns false if replies also have a
 * say in other fields. */
bool echoes_find(const struct spec *spec, const struct talk *talk, struct script_plan *plan);
