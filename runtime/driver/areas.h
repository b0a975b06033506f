/* The mappings that a snapshot has, which are what a clone must go back to. */
#pragma once

#include "base/base.h"

struct area {
    struct range range;
    int prot;
    bool shared;
    bool anonymous;
    char *saved;      /* the contents of a writable shared area, which no fork copies */
    size_t saved_len; /* less than the range, where a file ends early */
};

/* In the order of their addresses. */
extern struct area areas[];
extern size_t area_count;

void areas_init(void);
/* In a snapshot. `memory` is its /proc/self/mem. */
void areas_take(int memory);
void areas_restore_shared(void);

/* The first area that ends after the address, or the end of the array. */
struct area *areas_from(uintptr_t address);
/* Makes the range an area of its own, so that it can differ. Gives NULL if there are too many. */
struct area *areas_split(struct area *area, struct range range);

#define EACH_AREA_IN(area, within)                                                                 \
    for (struct area * (area) = areas_from((within).begin);                                        \
         (area) < areas + area_count && (area)->range.begin < (within).end; (area)++)
