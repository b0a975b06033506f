#include "campaign/fleet.h"

#include "campaign/wider_specs.h"
#include "exec/layered.h"
#include "store/document.h"
#include "vary/search.h"

enum {
    MOST_RUNNING = 4, /* engines of variants */

    /* An engine costs a start and the playing of the repertoire. A new one fuzzes for at least so
     * many times as long, and for the second figure before it is made anew with more settings. */
    FIRST_STAY_PER_LOADING = 2,
    LIFE_PER_LOADING = 6,

    /* Variants that add this part of the code get half of their share of the time. */
    LEAST_GAIN_PART = 32,
    /* A slow variant gets less time, by up to this factor. More would leave it without any turn. */
    MOST_BY_SLOWNESS = 4,

    HEAD_START_NS = 300000000, /* of the job's own engine, whose finds the search needs */
    LEAST_MEMORY_NS = 2000000000,
    LONGEST_TURN_NS = 200000000, /* a setting can make cases a thousand times slower */
    CASES_OF_FIRST_TURN = 8,

    /* What stands in for the clock in a run that must repeat. */
    CASE_NS = 50000,
    PLAY_NS = 300000,
    TRY_NS = 2000000,
    FORK_NS = 1000000,
    START_NS = 40000000,
};

/* Shares of the time. The variants divide theirs by how much code each was the first to reach. */
#define BASE_WEIGHT 2.0
#define SEARCH_WEIGHT 4.0
#define VARIANTS_WEIGHT 5.0
#define AIM_WEIGHT 22.0   /* for the configuration that comes nearest to --diff or --focus */
#define MOST_BY_YIELD 3.0 /* a factor, either way */

/* Whichever has had the least time for its weight is due. */
struct share {
    double weighted_ns;
    double recent_ns, recent_sites;
    uint64_t spent_ns;
};

/* A variant's engine, or the job's own. */
struct member {
    struct fleet *fleet;
    const struct variant *variant; /* NULL for the job's own */
    struct share share;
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
    size_t pieces_played;
    uint64_t loading_ns, fuzzing_ns; /* since it was made */
    uint64_t resets_ns;              /* likewise, by the stand-in for the clock */
};

struct fleet {
    struct fleet_config config;
    struct repertoire repertoire;
    struct variant_search *search;
    struct share search_share;
    struct wider_specs wider_specs;
    VEC(struct member *) members; /* by the number of their variant */
    struct member *turn;          /* NULL while the search has it */
    struct member *staying;
    struct share total;
    uint64_t loading_ns; /* that the last engine took */

    uint64_t execs, messages; /* beside those of the job's own engine */
    uint64_t engines_made, pieces_played;
    uint64_t extra_ns; /* for forks, restarts and slow cases, by the stand-in for the clock */
    bool host_failed;  /* as opposed to a variant's target */
};

static struct member *base_of(const struct fleet *fleet) {
    return fleet->members.items[0];
}

static const struct trial_ground *ground_of(const struct fleet *fleet) {
    return &search_variants(fleet->search)->ground;
}

/* Hooks */

/* Returns how many of the engine's latest edges no other has reached. */
static size_t take_new_edges(struct member *member) {
    size_t count = 0;
    for (uint32_t edge; engine_first_sight(member->engine, member->edges_seen, &edge);
         member->edges_seen++)
        count += repertoire_add_edge(&member->fleet->repertoire, member->executor, edge);
    member->sites_found += count;
    return count;
}

static bool report_find(void *owner, struct talk *talk, struct error *err) {
    struct fleet *fleet = owner;
    const struct engine_hooks *hooks = &fleet->config.engine.hooks;
    fleet->host_failed = !hooks->found(hooks->owner, talk, err);
    return !fleet->host_failed;
}

static bool report_suspect(struct fleet *fleet, const struct oracle *oracle, struct talk *talk,
                           const struct result *result, struct error *err) {
    const struct engine_hooks *hooks = &fleet->config.engine.hooks;
    fleet->host_failed = !hooks->suspected(hooks->owner, oracle, talk, result, err);
    return !fleet->host_failed;
}

static bool on_trial_failed(void *owner, struct talk *talk, const struct result *result,
                            struct error *err) {
    struct fleet *fleet = owner;
    const struct engine_config *engine = &fleet->config.engine;
    const struct oracle *oracle =
        oracles_suspect(oracles_focus(engine->oracles, NULL),
                        &(struct observation){talk, result, .spec = engine->spec});
    return !oracle || report_suspect(fleet, oracle, talk, result, err);
}

static bool goes_on(void *owner) {
    const struct engine_hooks *hooks = &((struct fleet *)owner)->config.engine.hooks;
    return hooks->goes_on(hooks->owner);
}

/* The run knows nothing of the member's further descriptions, so their messages become plain bytes.
 * The result shares all that it holds. */
static struct talk for_the_run(struct talk *talk, const struct member *member) {
    VEC_EACH (step, &talk->steps)
        if (member->spec && step->name &&
            !spec_find_message(member->fleet->config.engine.spec, step->name))
            step_forget_name(step);
    return (struct talk){talk->steps, {.settings = member->settings}};
}

static bool on_member_found(void *owner, struct talk *talk, struct error *err) {
    struct member *member = owner;
    size_t sites = take_new_edges(member);
    if (!sites)
        return true;
    struct talk whole = for_the_run(talk, member);
    struct repertoire *repertoire = &member->fleet->repertoire;
    struct repertoire_piece *piece = repertoire_add(repertoire, &whole, sites);
    piece->needs_variant = true;
    VEC_PUSH(&member->finds, (uint32_t)(piece - repertoire->pieces.items));
    return report_find(member->fleet, &whole, err);
}

static bool on_member_suspected(void *owner, const struct oracle *oracle, struct talk *talk,
                                const struct result *result, struct error *err) {
    struct member *member = owner;
    struct talk whole = for_the_run(talk, member);
    return report_suspect(member->fleet, oracle, &whole, result, err);
}

static bool on_member_goes_on(void *owner) {
    return goes_on(((struct member *)owner)->fleet);
}

void fleet_note(struct fleet *fleet, const struct talk *talk, enum arrival arrival) {
    bool is_seed = arrival == ARRIVAL_SAVED_SEED;
    size_t sites = take_new_edges(base_of(fleet));
    if (sites || is_seed)
        repertoire_add(&fleet->repertoire, talk, sites)->is_seed |= is_seed;
    search_inherit(fleet->search, talk, arrival != ARRIVAL_SEED);
}

bool fleet_base_has_turn(const struct fleet *fleet) {
    return fleet->turn == base_of(fleet);
}

void fleet_private_files(const struct fleet *fleet, struct strings *paths) {
    const struct executor *executor =
        fleet->turn ? fleet->turn->executor : ground_of(fleet)->executor;
    if (executor)
        executor_private_files(executor, paths);
}

/* Beginning and end */

struct fleet *fleet_new(const struct fleet_config *config, struct error *err) {
    struct fleet *fleet = NEW(struct fleet);
    const struct engine_config *engine = &config->engine;
    fleet->config = *config;
    fleet->search_share.weighted_ns = HEAD_START_NS / BASE_WEIGHT;
    fleet->turn = NEW(struct member);
    *fleet->turn = (struct member){fleet, .executor = engine->executor, .engine = config->base};
    VEC_PUSH(&fleet->members, fleet->turn);
    fleet->search = search_new(
        &(struct search_config){
            .target = &config->campaign->target,
            .spec = engine->spec,
            .variables = &config->campaign->inputs->variables,
            .hints = &config->campaign->inputs->hints,
            .repertoire = &fleet->repertoire,
            .ignored_outcomes = oracles_ignored_outcomes(engine->oracles),
            .seed = engine->seed + 1,
            .lane = engine->schedule.lane,
            .lanes = engine->schedule.lanes,
            .hooks = {report_find, on_trial_failed, goes_on, fleet},
        },
        err);
    if (fleet->search)
        return fleet;
    fleet_free(fleet);
    return NULL;
}

static void stop_member(struct member *member) {
    engine_free(member->engine);
    executor_free(member->executor);
    settings_free(&member->settings);
    if (member->spec)
        wider_specs_release(&member->fleet->wider_specs, member->spec);
    member->spec = NULL;
    member->engine = NULL;
    member->executor = NULL;
}

void fleet_free(struct fleet *fleet) {
    if (!fleet)
        return;
    VEC_EACH (member, &fleet->members) {
        if ((*member)->variant)
            stop_member(*member);
        VEC_FREE(&(*member)->finds);
        free(*member);
    }
    VEC_FREE(&fleet->members);
    wider_specs_free(&fleet->wider_specs);
    search_free(fleet->search);
    repertoire_free(&fleet->repertoire);
    free(fleet);
}

/* Sharing the time */

static uint64_t meter_ns(const struct fleet *fleet) {
    const struct trial_ground *ground = ground_of(fleet);
    if (!fleet->config.engine.repeatable)
        return fleet->config.engine.now_ns();
    return (fleet->execs + engine_counts(fleet->config.base).execs) * CASE_NS +
           (fleet->pieces_played + ground->plays) * PLAY_NS + ground->starts * TRY_NS +
           (fleet->engines_made + ground->clean_starts) * START_NS + fleet->extra_ns;
}

static void count_resets(struct fleet *fleet, struct member *member) {
    struct executor_stats stats;
    executor_stats(member->executor, &stats);
    uint64_t resets_ns = stats.forks * FORK_NS + stats.restarts * START_NS;
    fleet->extra_ns += resets_ns - member->resets_ns;
    member->resets_ns = resets_ns;
}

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

static double weight_of(const struct fleet *fleet, const struct member *member) {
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

static void enlist_new_variants(struct fleet *fleet) {
    const struct variants *variants = search_variants(fleet->search);
    while (fleet->members.len < variants->list.len) {
        struct member *member = NEW(struct member);
        *member = (struct member){fleet, variants->list.items[fleet->members.len],
                                  .share.weighted_ns = fleet->search_share.weighted_ns};
        VEC_PUSH(&fleet->members, member);
    }
}

/* One that does not run must first have earned what it will cost. */
static double due_at(const struct fleet *fleet, const struct member *member) {
    double cost_ns =
        (double)((1 + FIRST_STAY_PER_LOADING) * MAX(fleet->loading_ns, (uint64_t)START_NS));
    return member->share.weighted_ns + (member->engine ? 0 : cost_ns / weight_of(fleet, member));
}

/* NULL for the search. */
static struct member *choose_turn(struct fleet *fleet) {
    struct member *staying = fleet->staying, *due = NULL;
    if (staying && staying->engine &&
        staying->fuzzing_ns < FIRST_STAY_PER_LOADING * staying->loading_ns)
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

/* Turns */

static void make_room(struct fleet *fleet) {
    struct member *last_due = NULL;
    size_t running = 0;
    VEC_EACH (each, &fleet->members) {
        if (!(*each)->variant || !(*each)->engine)
            continue;
        running++;
        if (!last_due || weight_of(fleet, *each) < weight_of(fleet, last_due))
            last_due = *each;
    }
    if (running >= MOST_RUNNING)
        stop_member(last_due);
}

static bool start_member(struct fleet *fleet, struct member *member, struct error *err) {
    const struct campaign_config *campaign = fleet->config.campaign;
    stop_member(member);
    make_room(fleet);
    fleet->engines_made++;
    fleet->staying = member;
    member->edges_seen = member->pieces_played = member->loading_ns = member->fuzzing_ns = 0;
    member->resets_ns = 0;
    member->settings = settings_copy(&member->variant->settings);
    member->target = campaign->target;
    member->target.settings = &member->settings;
    struct engine_config config = fleet->config.engine;
    struct executor *executor = executor_start(&member->target, err);
    if (!executor)
        return false;
    member->spec = wider_specs_take(&fleet->wider_specs, campaign->inputs,
                                    &ground_of(fleet)->listeners, executor_target(executor));
    config.spec = member->spec ?: config.spec;
    config.executor = member->executor = executor_with_layer(executor, config.spec);
    config.oracles = oracles_arm(oracles_under(campaign->oracles, &member->settings),
                                 member->executor, config.spec);
    config.seed += fleet->engines_made << 8;
    config.hooks =
        (struct engine_hooks){on_member_found, on_member_suspected, on_member_goes_on, member};
    member->engine = engine_new(&config);
    return true;
}

/* The engine does not report what it was given. */
static bool save_played(struct fleet *fleet, struct member *member, struct error *err) {
    struct talk played = {0};
    engine_last_added(member->engine, &played);
    struct talk whole = for_the_run(&played, member);
    bool ok = report_find(fleet, &whole, err);
    talk_free(&played);
    return ok;
}

static bool play_piece(struct fleet *fleet, struct member *member, uint32_t number,
                       enum arrival arrival, struct error *err) {
    const struct repertoire_piece *piece = &fleet->repertoire.pieces.items[number];
    struct talk talk = piece->talk; /* the repertoire may grow meanwhile */
    arrival = piece->is_seed ? ARRIVAL_SAVED_SEED : arrival;
    fleet->pieces_played++;
    if (!engine_add(member->engine, &talk, arrival, err))
        return false;
    size_t sites = take_new_edges(member);
    if (!sites)
        return true;
    repertoire_add(&fleet->repertoire, &talk, sites)->needs_variant |= member->variant != NULL;
    return save_played(fleet, member, err);
}

/* Only what has reached the variant's own code gets first turns in its engine. */
static bool play_own(struct fleet *fleet, struct member *member, const struct probe_list *pieces,
                     struct error *err) {
    for (size_t i = 0; i < pieces->len && goes_on(fleet); i++)
        if (!play_piece(fleet, member, pieces->items[i], ARRIVAL_SAVED, err))
            return false;
    return true;
}

/* The job's own engine has all that needs no variant, and each engine plays the description's
 * paths. */
static bool is_of_use(const struct member *member, const struct repertoire_piece *piece) {
    return piece->needs_variant || (member->variant && (piece->sites || piece->is_seed));
}

/* A further listener's paths go first, or their plain copies would be mutated instead. */
static bool load(struct fleet *fleet, struct member *member, struct error *err) {
    if (member->spec && !engine_prepare(member->engine, err))
        return false;
    bool had_all = member->pieces_played == fleet->repertoire.pieces.len;
    if (member->variant && !member->pieces_played &&
        !(play_own(fleet, member, &member->variant->witnesses, err) &&
          play_own(fleet, member, &member->finds, err)))
        return false;
    while (member->pieces_played < fleet->repertoire.pieces.len && goes_on(fleet)) {
        uint32_t number = (uint32_t)member->pieces_played++;
        if (is_of_use(member, &fleet->repertoire.pieces.items[number]) &&
            !play_piece(fleet, member, number, ARRIVAL_SHARED, err))
            return false;
    }
    if (!member->variant || had_all || !goes_on(fleet))
        return true;
    if (!engine_prepare(member->engine, err))
        return false;
    fleet->config.fit_timeout(fleet->config.campaign, member->executor, member->engine);
    return true;
}

static bool is_out_of_date(const struct member *member) {
    return member->variant && member->settings.len != member->variant->settings.len &&
           member->fuzzing_ns >= LIFE_PER_LOADING * member->loading_ns;
}

static uint64_t cases_of_a_turn(const struct member *member, uint64_t execs_so_far) {
    if (!execs_so_far)
        return CASES_OF_FIRST_TURN;
    return 1 + LONGEST_TURN_NS / (member->fuzzing_ns / execs_so_far + 1);
}

static bool fuzz_member(struct fleet *fleet, struct member *member, uint64_t max_execs,
                        uint64_t *execs, struct error *err) {
    uint64_t start_ns = meter_ns(fleet);
    bool is_new = !member->engine || is_out_of_date(member);
    if ((is_new && !start_member(fleet, member, err)) ||
        (engine_between_visits(member->engine) && !load(fleet, member, err)))
        return false;
    count_resets(fleet, member);
    member->aim_progress = engine_aim_progress(member->engine);
    if (is_new)
        fleet->loading_ns = member->loading_ns = meter_ns(fleet) - start_ns;
    if (is_new || !goes_on(fleet))
        return true;

    struct engine_counts before = engine_counts(member->engine);
    if (member->variant)
        max_execs = MIN(max_execs, cases_of_a_turn(member, before.execs));
    bool ok = engine_turn(member->engine, max_execs, err);
    struct engine_counts after = engine_counts(member->engine);
    *execs = after.execs - before.execs;
    if (member->variant) {
        fleet->execs += *execs;
        fleet->extra_ns += *execs * (member->variant->slowness - 1) * CASE_NS;
        fleet->messages += after.messages - before.messages;
    }
    count_resets(fleet, member);
    member->fuzzing_ns += meter_ns(fleet) - start_ns + 1;
    return ok;
}

/* A variant that cannot be fuzzed is set aside, and the run goes on. */
static bool give_turn(struct fleet *fleet, struct member *member, uint64_t max_execs,
                      uint64_t *execs, struct error *err) {
    struct error why = {0};
    if (fuzz_member(fleet, member, max_execs, execs, &why))
        return true;
    if (!member->variant || fleet->host_failed) {
        *err = why;
        return false;
    }
    member->broken_at = member->variant->settings.len;
    stop_member(member);
    return true;
}

/* A trial counts as one case. */
static bool give_search_turn(struct fleet *fleet, uint64_t max_execs, uint64_t *execs,
                             struct error *err) {
    uint64_t before = ground_of(fleet)->starts;
    bool ok = search_step(fleet->search, err);
    *execs = MIN(ground_of(fleet)->starts - before, max_execs);
    fleet->execs += *execs;
    enlist_new_variants(fleet);
    return ok;
}

bool fleet_turn(struct fleet *fleet, uint64_t max_execs, uint64_t *execs, struct error *err) {
    struct member *member = fleet->turn = choose_turn(fleet);
    uint64_t start_ns = meter_ns(fleet);
    size_t sites_before = fleet->repertoire.sites.len;
    *execs = 0;
    bool ok = member ? give_turn(fleet, member, max_execs, execs, err)
                     : give_search_turn(fleet, max_execs, execs, err);
    fleet->turn = base_of(fleet);

    struct share *share = member ? &member->share : &fleet->search_share;
    uint64_t ns = MAX(meter_ns(fleet) - start_ns, (uint64_t)CASE_NS);
    share->weighted_ns += (double)ns / weight_of(fleet, member);
    record(share, ns, fleet->repertoire.sites.len - sites_before);
    record(&fleet->total, ns, fleet->repertoire.sites.len - sites_before);
    return ok;
}

/* Statistics */

static void add_count(json_t *stats, const char *key, uint64_t more) {
    uint64_t sum = document_count(stats, key) + more;
    json_object_set_new(stats, key, json_integer((json_int_t)sum));
}

static void raise_count(json_t *stats, const char *key, uint64_t least) {
    if (json_is_integer(json_object_get(stats, key)) && document_count(stats, key) < least)
        json_object_set_new(stats, key, json_integer((json_int_t)least));
}

void fleet_add_stats(const struct fleet *fleet, json_t *stats) {
    struct search_counts counts = search_counts(fleet->search);
    add_count(stats, "execs", fleet->execs);
    add_count(stats, "messages", fleet->messages);
    raise_count(stats, "blocks", fleet->repertoire.blocks.len);
    raise_count(stats, "edges", fleet->repertoire.sites.len);
    add_count(stats, "settings_tried", counts.guesses);
    add_count(stats, "settings_accepted", counts.accepted);
    add_count(stats, "settings_kept", counts.adopted);
    add_count(stats, "variants", fleet->members.len - 1);
    json_object_set_new(
        stats, "search_share",
        json_real((double)fleet->search_share.spent_ns / (double)(fleet->total.spent_ns + 1)));
}
