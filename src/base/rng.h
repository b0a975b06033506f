/* A fast, seeded source of randomness (SplitMix64). Not for secrets. */
#pragma once

#include "base/util.h"

struct rng {
    uint64_t state; /* any value is a good seed */
};

static inline uint64_t rng_next(struct rng *rng) {
    uint64_t z = rng->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* In [0, limit); 0 when limit is 0. */
static inline uint64_t rng_below(struct rng *rng, uint64_t limit) {
    return (uint64_t)((unsigned __int128)rng_next(rng) * limit >> 64);
}

/* In [low, high]. */
static inline uint64_t rng_between(struct rng *rng, uint64_t low, uint64_t high) {
    return high - low == UINT64_MAX ? rng_next(rng) : low + rng_below(rng, high - low + 1);
}

static inline bool rng_one_in(struct rng *rng, uint64_t n) {
    return rng_below(rng, n) == 0;
}

/* In [0, 1). */
static inline double rng_unit(struct rng *rng) {
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}
