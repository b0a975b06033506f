/* Starts, loads and stops the members, and gives them their turns. fleet_shares.c says whose is
 * next. */
#include "campaign/fleet_state.h"

#include "exec/layered.h"
#include "store/document.h"

enum {
    MOST_RUNNING = 4, /* engines of variants */

    /* An engine fuzzes so many times as long as it took to start, before it is made anew with more
     * settings. */
    LIFE_PER_START = 24,
    FUZZING_PER_CATCHING_UP = 2,

    HEAD_START_NS = 300000000,   /* of the job's own engine, whose finds the search needs */
    LONGEST_TURN_NS = 200000000, /* a setting can make cases a thousand times slower */
    CASES_OF_FIRST_TURN = 8,
};

/* Hooks */

/* Returns how many of the engine's latest edges no other has reached. */
static size_t take_new_edges(struct member *member) {
    size_t count = 0;
    for (uint32_t edge; engine_first_sight(member->engine, member->edges_seen, &edge);
         member->edges_seen++) {
        count += repertoire_add_edge(&member->fleet->repertoire, member->executor, edge);
        if (!member->variant)
            map_add(&member->fleet->base_sites, site_of_edge(member->executor, edge, true), 0);
    }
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

static bool is_edge_of_base(void *owner, uint32_t edge) {
    const struct member *member = owner;
    return map_find(&member->fleet->base_sites, site_of_edge(member->executor, edge, true));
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
    map_free(&fleet->base_sites);
    repertoire_free(&fleet->repertoire);
    free(fleet);
}

/* Turns */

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

static void enlist_new_variants(struct fleet *fleet) {
    const struct variants *variants = search_variants(fleet->search);
    while (fleet->members.len < variants->list.len) {
        struct member *member = NEW(struct member);
        *member = (struct member){fleet, variants->list.items[fleet->members.len]};
        VEC_PUSH(&fleet->members, member);
    }
}

static void make_room(struct fleet *fleet) {
    struct member *last_due = NULL;
    size_t running = 0;
    VEC_EACH (each, &fleet->members) {
        if (!(*each)->variant || !(*each)->engine)
            continue;
        running++;
        if (!last_due || fleet_weight_of(fleet, *each) < fleet_weight_of(fleet, last_due))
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
    member->edges_seen = member->next_seed = 0;
    member->has_timeout = false;
    member->pieces_to_repeat = member->next_piece;
    member->catching_up_ns = member->fuzzing_ns = member->resets_ns = 0;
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
    config.edge_filter = (struct edge_filter){is_edge_of_base, member};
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

/* The description's paths are among the seeds. Sets *played to whether one was left. */
static bool play_next_seed(struct fleet *fleet, struct member *member, bool *played,
                           struct error *err) {
    const struct repertoire *repertoire = &fleet->repertoire;
    while (member->next_seed < repertoire->pieces.len &&
           !repertoire->pieces.items[member->next_seed].is_seed)
        member->next_seed++;
    *played = member->next_seed < repertoire->pieces.len;
    return !*played ||
           play_piece(fleet, member, (uint32_t)member->next_seed++, ARRIVAL_SAVED_SEED, err);
}

static bool load(struct fleet *fleet, struct member *member, struct error *err) {
    bool ok = play_own(fleet, member, &member->variant->witnesses, err) &&
              play_own(fleet, member, &member->finds, err);
    for (size_t i = 0; ok && i < SEEDS_AT_START && goes_on(fleet); i++)
        ok = play_next_seed(fleet, member, &(bool){0}, err);
    return ok;
}

/* The job's own engine has all that needs no variant, and a variant's has played the seeds. */
static bool is_of_use(const struct member *member, const struct repertoire_piece *piece) {
    return member->variant ? !piece->is_seed && (piece->sites || piece->needs_variant)
                           : piece->needs_variant;
}

/* Sets *played to whether one was left. */
static bool play_next_find(struct fleet *fleet, struct member *member, bool *played,
                           struct error *err) {
    bool has_new = member->next_piece < fleet->repertoire.pieces.len;
    *played = has_new || member->pieces_to_repeat;
    if (!*played)
        return true;
    uint32_t number = (uint32_t)(has_new ? member->next_piece++ : --member->pieces_to_repeat);
    return !is_of_use(member, &fleet->repertoire.pieces.items[number]) ||
           play_piece(fleet, member, number, ARRIVAL_SHARED, err);
}

/* The slowest seed decides the time-out, so that stays wide until all have been played. */
static bool play_next(struct fleet *fleet, struct member *member, bool *played, struct error *err) {
    *played = false;
    if (member->variant && !play_next_seed(fleet, member, played, err))
        return false;
    if (*played)
        return true;
    if (member->variant && !member->has_timeout)
        fleet->config.fit_timeout(fleet->config.campaign, member->executor, member->engine);
    member->has_timeout = true;
    return play_next_find(fleet, member, played, err);
}

/* A variant plays the seeds and the others' finds bit by bit. To play them all first would cost a
 * small one more than its whole share. */
static bool catch_up(struct fleet *fleet, struct member *member, struct error *err) {
    uint64_t earned_ns =
        member->variant ? member->fuzzing_ns / FUZZING_PER_CATCHING_UP : UINT64_MAX;
    for (bool played = true; played && member->catching_up_ns < earned_ns && goes_on(fleet);) {
        uint64_t before_ns = meter_ns(fleet);
        if (!play_next(fleet, member, &played, err))
            return false;
        member->catching_up_ns += meter_ns(fleet) - before_ns;
    }
    return true;
}

static bool is_out_of_date(const struct member *member) {
    return member->variant && member->settings.len != member->variant->settings.len &&
           member->fuzzing_ns >= LIFE_PER_START * member->start_ns;
}

/* A further listener's paths go first, or their plain copies would be mutated instead. */
static bool renew_member(struct fleet *fleet, struct member *member, struct error *err) {
    uint64_t before_ns = meter_ns(fleet);
    if (!start_member(fleet, member, err))
        return false;
    fleet->target_start_ns = meter_ns(fleet) - before_ns;
    if (member->spec && !engine_prepare(member->engine, err))
        return false;
    uint64_t before_plays_ns = meter_ns(fleet);
    if (!load(fleet, member, err))
        return false;
    count_resets(fleet, member);
    fleet->play_ns = (meter_ns(fleet) - before_plays_ns) / plays_at_start(member);
    member->start_ns = meter_ns(fleet) - before_ns;
    return true;
}

static uint64_t cases_of_a_turn(const struct member *member, uint64_t execs_so_far) {
    if (!execs_so_far)
        return CASES_OF_FIRST_TURN;
    return 1 + LONGEST_TURN_NS / (member->fuzzing_ns / execs_so_far + 1);
}

static bool fuzz_member(struct fleet *fleet, struct member *member, uint64_t max_execs,
                        uint64_t *execs, struct error *err) {
    bool is_new = !member->engine || is_out_of_date(member);
    if (is_new ? !renew_member(fleet, member, err)
               : engine_between_visits(member->engine) && !catch_up(fleet, member, err))
        return false;
    member->aim_progress = engine_aim_progress(member->engine);
    if (is_new || !goes_on(fleet))
        return true;

    uint64_t start_ns = meter_ns(fleet);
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
    struct member *member = fleet->turn = fleet_choose_turn(fleet);
    uint64_t start_ns = meter_ns(fleet);
    size_t sites_before = fleet->repertoire.sites.len;
    *execs = 0;
    bool ok = member ? give_turn(fleet, member, max_execs, execs, err)
                     : give_search_turn(fleet, max_execs, execs, err);
    fleet->turn = base_of(fleet);

    fleet_charge(fleet, member, MAX(meter_ns(fleet) - start_ns, (uint64_t)CASE_NS),
                 fleet->repertoire.sites.len - sites_before);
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
