/* What a job has learnt under any configuration: the code that it has reached, and the
 * conversations that first reached it. They are what a variant is tried with, and what its engine
 * catches up on. */
#pragma once

#include "vary/sites.h"

struct repertoire_piece {
    struct talk talk;   /* without replies or settings */
    size_t sites;       /* how many it was the first to reach */
    bool is_seed;       /* and so worth keeping whole */
    bool needs_variant; /* it reached them with settings */
};

/* Starts zeroed. Pieces keep their numbers. */
struct repertoire {
    VEC(struct repertoire_piece) pieces;
    struct map by_hash;
    struct map sites;
    struct map blocks;
};

void repertoire_free(struct repertoire *repertoire);

/* Returns whether the edge is new. */
bool repertoire_add_edge(struct repertoire *repertoire, const struct executor *executor,
                         uint32_t edge);

/* Copies the conversation unless it has it, and credits it with so many sites. */
struct repertoire_piece *repertoire_add(struct repertoire *repertoire, const struct talk *talk,
                                        size_t sites);

/* Numbers of the repertoire's pieces. */
struct probe_list {
    uint32_t *items;
    size_t len;
    size_t cap;
};

/* Unless the list has it. */
void probe_list_add(struct probe_list *list, uint32_t probe);
