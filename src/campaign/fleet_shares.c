/* Shares the time between the job's own engine, the search and the variants. */
#include "campaign/fleet_state.h"

enum {
    STAY_PER_START =
        4, /* an engine fuzzes for at least so many times as long as it took to start */

    /* Variants that add this part of the code get half of their share of the time. */
    LEAST_GAIN_PART = 32,
    /* A slow variant gets less time, by up to this factor. More would leave it without any turn. */
    MOST_BY_SLOWNESS = 4,

    LEAST_MEMORY_NS = 2000000000,
};

#define AIM_WEIGHT 22.0   /* for the configuration that comes nearest to --diff or --focus */
#define MOST_BY_YIELD 3.0 /* a factor, either way */

/* Code that the search finds late gets this part of the time that it has missed. */
#define ARREARS_PART 0.5
/* Arrears pay this part of each turn, so that the others go on meanwhile. */
#define PAID_BY_ARREARS 0.75

/* A share remembers about the last quarter of its time. */
static void record(struct share *share, uint64_t ns, size_t sites) {
    share->spent_ns += ns;
    double memory_ns = MAX((double)share->spent_ns / 4, (double)LEAST_MEMORY_NS);
    double kept = memory_ns / (memory_ns + (double)ns);
    share->recent_ns = share->recent_ns * kept + (double)ns;
    share->recent_sites = share->recent_sites * kept + (double)sites;
}

static double by_yield(const struct fleet *fleet, const struct share *share) {
    double usual = (fleet->total.recent_sites + 1) / (fleet->total.recent_ns + 1);
    double factor = (share->recent_sites + 1) / (usual * share->recent_ns + 1);
    return MIN(MAX(factor, 1 / MOST_BY_YIELD), MOST_BY_YIELD);
}

static size_t sites_of(const struct member *member) {
    return member->variant->own.len + member->sites_found;
}

/* The job's own configuration leads only once it reaches all, so that the search goes on. */
static bool leads_aim(const struct fleet *fleet, const struct member *member) {
    const struct member *leader = base_of(fleet);
    VEC_EACH (each, &fleet->members)
        if ((*each)->aim_progress > leader->aim_progress)
            leader = *each;
    return member == leader && (member->variant || member->aim_progress == 1);
}

double fleet_weight_of(const struct fleet *fleet, const struct member *member) {
    if (member && member->aim_progress > 0 && leads_aim(fleet, member))
        return AIM_WEIGHT;
    if (!member)
        return SEARCH_WEIGHT * by_yield(fleet, &fleet->search_share);
    if (!member->variant)
        return BASE_WEIGHT * by_yield(fleet, &member->share);
    size_t all = fleet->repertoire.sites.len / LEAST_GAIN_PART + 1;
    VEC_EACH (each, &fleet->members)
        all += (*each)->variant ? sites_of(*each) : 0;
    uint64_t slowness = MIN(member->variant->slowness, (uint64_t)MOST_BY_SLOWNESS);
    return VARIANTS_WEIGHT * (double)sites_of(member) / (double)(all * slowness) *
           by_yield(fleet, &member->share);
}

/* For what the search has just added to the variant. A new one starts level with the search. */
static void credit_new_code(const struct fleet *fleet, struct member *member) {
    size_t gained = member->variant->own.len - member->own_credited;
    double missed_ns = fleet->search_share.weighted_ns;
    if (!member->own_credited)
        member->share.weighted_ns = missed_ns;
    if (gained)
        member->share.arrears_ns +=
            ARREARS_PART * missed_ns * (double)gained / (double)sites_of(member);
    member->own_credited += gained;
}

/* One that does not run must first have earned what it will cost. */
static double due_at(const struct fleet *fleet, const struct member *member) {
    if (member->engine)
        return member->share.weighted_ns;
    uint64_t start_ns =
        MAX(fleet->target_start_ns + fleet->play_ns * plays_at_start(member), (uint64_t)START_NS);
    double cost_ns = (double)((1 + STAY_PER_START) * start_ns) / fleet_weight_of(fleet, member);
    return member->share.weighted_ns + MAX(cost_ns - member->share.arrears_ns, 0.0);
}

struct member *fleet_choose_turn(struct fleet *fleet) {
    struct member *staying = fleet->staying, *due = NULL;
    if (staying && staying->engine && staying->fuzzing_ns < STAY_PER_START * staying->start_ns)
        return staying;
    fleet->staying = NULL;
    double earliest = fleet->search_share.weighted_ns;
    if (search_has_inheritance(fleet->search) &&
        earliest <= base_of(fleet)->share.weighted_ns + LEAST_MEMORY_NS)
        return NULL;
    VEC_EACH (each, &fleet->members) {
        struct member *member = *each;
        if (member->variant && member->broken_at == member->variant->settings.len)
            continue;
        double at = due_at(fleet, member);
        if (at <= earliest) {
            earliest = at;
            due = member;
        }
    }
    return due;
}

void fleet_charge(struct fleet *fleet, struct member *member, uint64_t ns, size_t sites) {
    struct share *share = member ? &member->share : &fleet->search_share;
    double weighted_ns = (double)ns / fleet_weight_of(fleet, member);
    double paid_ns = MIN(PAID_BY_ARREARS * weighted_ns, share->arrears_ns);
    share->arrears_ns -= paid_ns;
    share->weighted_ns += weighted_ns - paid_ns;
    record(share, ns, sites);
    record(&fleet->total, ns, sites);
    for (size_t i = 1; !member && i < fleet->members.len; i++)
        credit_new_code(fleet, fleet->members.items[i]);
}
