/* Picks few conversations that between them cover all that a corpus covers. */
#pragma once

#include "base/vec.h"

/* What one conversation covers, as numbers that are dense and start from 0. */
struct cover {
    VEC(uint32_t) features; /* each once */
    uint64_t size;          /* the smaller of two that are as good is kept */
    bool kept;
};

/* Sets `kept`. The smallest such set is NP-hard to find, so this is the greedy one, less any member
 * that later picks made needless: none of those kept can be left out. */
void distil(struct cover *covers, size_t count, uint32_t feature_count);
