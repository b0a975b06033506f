/* Statistics by state, stage, domain, strategy and message, as arrays of JSON objects that each
 * have a name. */
#pragma once

#include "engine/stages/stage.h"
#include "engine/states.h"
#include "engine/strategy.h"

#include <jansson.h>

MUST_USE json_t *table_of_states(const struct states *states);
MUST_USE json_t *table_of_stages(const struct stages *stages);
MUST_USE json_t *table_of_domains(const struct feedback *feedback);
MUST_USE json_t *table_of_strategies(const struct strategies *strategies);
MUST_USE json_t *table_of_messages(const struct strategies *strategies, const struct spec *spec);
