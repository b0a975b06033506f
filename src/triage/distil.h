/* Picks few conversations that between them cover all that a corpus covers. */
#pragma once

#include "base/map.h"
#include "oracle/examine.h"

/* What one conversation covers, as numbers that are dense and start from 0. */
struct cover {
    VEC(uint32_t) features; /* each once */
    uint64_t size; /* steps, and then bytes; of two that are as good, the smaller is kept */
    bool kept;
};

/* Features get numbers by their place in the code, which holds across starts of the target. Starts
 * zeroed. */
struct feature_numbers {
    struct map by_site;
};

/* Plays a conversation and fills in its cover, which gets no features if `seen` has a bug. */
MUST_USE bool distil_measure(const struct examiner *examiner, const struct talk *talk,
                             struct feature_numbers *numbers, struct cover *cover,
                             struct examination *seen, struct error *err);

/* Sets `kept`. The smallest such set is NP-hard to find, so this is the greedy one, less any member
 * that later picks made needless: none of those kept can be left out. */
void distil(struct cover *covers, size_t count, uint32_t feature_count);
