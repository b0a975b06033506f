/* What fleet.c and fleet_shares.c have in common. */
#pragma once

#include "campaign/fleet.h"
#include "campaign/wider_specs.h"
#include "vary/search.h"

/* What stands in for the clock in a run that must repeat. */
enum {
    CASE_NS = 50000,
    PLAY_NS = 300000,
    TRY_NS = 2000000,
    FORK_NS = 1000000,
    START_NS = 40000000
};

enum { SEEDS_AT_START = 4 };

/* Shares of the time. The variants divide theirs by how much code each was the first to reach. */
#define BASE_WEIGHT 3.0
#define SEARCH_WEIGHT 4.0
#define VARIANTS_WEIGHT 5.0

/* Whichever has had the least time for its weight is due. */
struct share {
    double weighted_ns;
    double arrears_ns; /* weighted time that it is owed */
    double recent_ns, recent_sites;
    uint64_t spent_ns;
};

/* A variant's engine, or the job's own. */
struct member {
    struct fleet *fleet;
    const struct variant *variant; /* NULL for the job's own */
    struct share share;
    size_t own_credited; /* of the variant's sites, in the share */
    size_t sites_found;
    struct probe_list finds; /* the pieces that reached them */
    double aim_progress;     /* as its engine last gave it */
    size_t broken_at;        /* with so many settings, the target could not be fuzzed */

    struct settings settings; /* with which it runs */
    struct executor_config target;
    const struct spec *spec; /* NULL, or one of the wider_specs */
    struct executor *executor;
    struct engine *engine; /* NULL while it does not run */
    size_t edges_seen;     /* of the engine's */
    bool has_timeout;      /* that fits its seeds */

    /* Its way through the repertoire. */
    size_t next_seed;        /* for this engine */
    size_t next_piece;       /* the first that none of its engines has looked at */
    size_t pieces_to_repeat; /* this engine plays those before it again, the latest first */

    uint64_t start_ns;                   /* what it took to make and load this engine */
    uint64_t catching_up_ns, fuzzing_ns; /* since then */
    uint64_t resets_ns;                  /* likewise, by the stand-in for the clock */
};

struct fleet {
    struct fleet_config config;
    struct repertoire repertoire;
    struct map base_sites; /* that the job's own engine has reached */
    struct variant_search *search;
    struct share search_share;
    struct wider_specs wider_specs;
    VEC(struct member *) members; /* by the number of their variant */
    struct member *turn;          /* NULL while the search has it */
    struct member *staying;
    struct share total;
    uint64_t target_start_ns, play_ns; /* as the last engine that was made has shown */

    uint64_t execs, messages; /* beside those of the job's own engine */
    uint64_t engines_made, pieces_played;
    uint64_t extra_ns; /* for forks, restarts and slow cases, by the stand-in for the clock */
    bool host_failed;  /* as opposed to a variant's target */
};

static inline struct member *base_of(const struct fleet *fleet) {
    return fleet->members.items[0];
}

static inline const struct trial_ground *ground_of(const struct fleet *fleet) {
    return &search_variants(fleet->search)->ground;
}

static inline size_t plays_at_start(const struct member *member) {
    return member->variant->witnesses.len + member->finds.len + SEEDS_AT_START;
}

/* fleet_shares.c. A member of NULL is the search. */
double fleet_weight_of(const struct fleet *fleet, const struct member *member);
struct member *fleet_choose_turn(struct fleet *fleet);
/* Takes the time of a turn, and the sites that it was the first to reach. */
void fleet_charge(struct fleet *fleet, struct member *member, uint64_t ns, size_t sites);
