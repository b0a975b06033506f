#include "vary/trial.h"

#include "play/player.h"
#include "vary/opening.h"

/* In the units of a step's work. */
enum { FORK_COST = 100000, RESTART_COST = 5000000 };
enum { PROBE_TIMEOUT_MS = 250, TRIES_PER_SANDBOX = 1000, SHORT_PLAYS_PER_PLAY = 3 };

void trial_free(struct trial *trial) {
    map_free(&trial->sampled);
    map_free(&trial->fresh);
    VEC_FREE(&trial->witnesses);
    *trial = (struct trial){0};
}

void trial_copy(struct trial *to, const struct trial *from) {
    trial_free(to);
    *to = (struct trial){from->started, from->answered, from->failed, .cost = from->cost};
    sites_add_all(&to->sampled, &from->sampled);
    sites_add_all(&to->fresh, &from->fresh);
    VEC_EACH (witness, &from->witnesses)
        VEC_PUSH(&to->witnesses, *witness);
}

void trial_ground_free(struct trial_ground *ground) {
    map_free(&ground->unsampled_edges);
    listeners_free(&ground->listeners);
    recording_free(&ground->recording);
}

static uint64_t cost_of_resets(const struct executor *executor) {
    struct executor_stats stats;
    executor_stats(executor, &stats);
    return stats.forks * FORK_COST + stats.restarts * RESTART_COST;
}

static void mark_known(struct executor *executor, uint32_t edge) {
    for (uint32_t bucket = 0; bucket < FEATURE_BUCKETS; bucket++)
        executor_mark_known(executor, edge * FEATURE_BUCKETS + bucket);
}

static void hide_unsampled_edges(const struct trial_ground *ground) {
    const struct map *edges = &ground->unsampled_edges;
    for (size_t i = 0; i < edges->cap; i++)
        if (edges->slots[i].used)
            mark_known(ground->executor, (uint32_t)edges->slots[i].key);
}

/* Marks the edges as known, so that each comes once in a trial. Returns how many are fresh. */
static size_t take_edges(struct trial_ground *ground, const struct step_result *step, bool keeps,
                         struct trial *trial) {
    size_t fresh = 0;
    for (size_t i = 0; i < step->feature_count; i++) {
        uint32_t edge = feature_edge(step->features[i]);
        uint64_t site = site_of_edge(ground->executor, edge, true);
        bool is_known = map_find(&ground->repertoire->sites, site);
        mark_known(ground->executor, edge);
        if (site <= UINT64_MAX >> ground->sample_halvings)
            map_add(&trial->sampled, site, 0);
        else if (is_known && tryout_keeps_edges(ground->tryout))
            map_add(&ground->unsampled_edges, edge, 0);
        if (is_known)
            continue;
        fresh += map_add(&trial->fresh, site, 0);
        if (keeps)
            repertoire_add_edge(ground->repertoire, ground->executor, edge);
    }
    return fresh;
}

/* Much is logged and cleaned up only when the client has gone. */
static struct talk talk_of_probe(const struct trial_ground *ground, uint32_t probe) {
    struct talk talk = talk_copy(&ground->repertoire->pieces.items[probe].talk);
    if (talk.steps.len + TALK_MAX_CONNECTIONS < TALK_MAX_STEPS &&
        talk.steps.items[talk.steps.len - 1].kind != STEP_CLOSE && !talk_has_step(&talk, STEP_STOP))
        talk_add_departures(&talk);
    return talk;
}

/* Takes in the last play. Returns how many fresh sites it has reached. */
static size_t take_steps(struct trial_ground *ground, bool keeps, struct trial *trial) {
    const struct result *result = &ground->recording.result;
    size_t fresh = 0;
    for (size_t i = 0; i < result->step_count; i++) {
        const struct step_result *step = &result->steps[i];
        fresh += take_edges(ground, step, keeps, trial);
        trial->cost += step->work;
        for (size_t k = 0; k < step->reply_count; k++)
            trial->answered |= step->replies[k].data.len > 0;
    }
    if (fresh)
        VEC_PUSH(&trial->witnesses, ground->last_probe);
    return fresh;
}

static bool take_play(struct trial_ground *ground, const struct settings *settings, unsigned flags,
                      struct trial *trial, struct error *err) {
    bool keeps = flags & TRIAL_KEEPS;
    const struct result *result = &ground->recording.result;
    struct talk talk = ground->recording.talk; /* shares the steps */
    talk.environment.settings = *settings;
    if (result->crash) {
        trial->failed = true;
        return result->step_count < 2 || flags & TRIAL_EXCUSES ||
               ground->hooks.failed(ground->hooks.owner, &talk, result, err);
    }
    size_t fresh = take_steps(ground, keeps, trial);
    if (!fresh || !keeps)
        return true;
    struct repertoire_piece *piece = &ground->repertoire->pieces.items[ground->last_probe];
    piece->sites += fresh;
    piece->needs_variant |= settings->len > 0;
    return !(flags & TRIAL_REPORTS) || ground->hooks.found(ground->hooks.owner, &talk, err);
}

static bool goes_on(const struct trial_ground *ground, struct trial *trial) {
    trial->started = trial->started && ground->hooks.goes_on(ground->hooks.owner);
    return trial->started && !trial->failed;
}

static bool play_whole(struct trial_ground *ground, const struct settings *settings,
                       const struct probe_list *probes, unsigned flags, struct trial *trial,
                       struct error *err) {
    struct player *player = player_on(ground->executor, ground->spec);
    bool ok = true;
    for (size_t i = 0; ok && i < probes->len && goes_on(ground, trial); i++) {
        struct talk talk = talk_of_probe(ground, ground->last_probe = probes->items[i]);
        ground->plays++;
        trial->started = player_play(player, &talk, (struct play_options){.at_once = true},
                                     &ground->recording, &(struct error){0});
        ok = !trial->started || take_play(ground, settings, flags, trial, err);
        talk_free(&talk);
    }
    player_free(player);
    return ok;
}

static bool has_fresh_site(const struct trial_ground *ground) {
    const struct result *result = &ground->recording.result;
    for (const struct step_result *step = result->steps; step < result->steps + result->step_count;
         step++)
        for (size_t i = 0; i < step->feature_count; i++)
            if (!map_find(&ground->repertoire->sites,
                          site_of_edge(ground->executor, feature_edge(step->features[i]), true)))
                return true;
    return false;
}

/* Leaves the probes in the list that a hook has to see, and so needs whole. */
static void play_after(struct opening *opening, struct trial_ground *ground,
                       struct probe_list *probes, bool keeps, struct trial *trial) {
    size_t left = 0;
    for (size_t i = 0; i < probes->len && goes_on(ground, trial); i++) {
        struct talk talk = talk_of_probe(ground, ground->last_probe = probes->items[i]);
        ground->plays += i % SHORT_PLAYS_PER_PLAY == 0;
        trial->started = opening_play_rest(opening, &talk, &ground->recording);
        talk_free(&talk);
        if (!trial->started || ground->recording.result.crash ||
            (keeps && has_fresh_site(ground))) {
            probes->items[left++] = probes->items[i];
            if (ground->recording.result.crash)
                break;
        } else {
            take_steps(ground, false, trial);
            trial->cost += opening->work;
        }
    }
    probes->len = left;
    trial->started &= opening_thaw(opening);
}

bool trial_run(struct trial_ground *ground, const struct settings *settings,
               const struct probe_list *probes, unsigned flags, struct trial *trial,
               struct error *err) {
    trial_free(trial);
    bool clean = ++ground->starts % TRIES_PER_SANDBOX == 0 || flags & TRIAL_CLEAN;
    ground->clean_starts += clean;
    struct executor *executor = ground->executor = tryout_start(ground->tryout, settings, clean);
    if (!executor)
        return true;
    trial->started = true;
    executor_set_timeout(executor, PROBE_TIMEOUT_MS);
    executor_ignore(executor, ground->ignored_outcomes);
    hide_unsampled_edges(ground);

    struct probe_list all = {0};
    VEC_EACH (probe, probes)
        VEC_PUSH(&all, *probe);
    listeners_add_probes(&ground->listeners, executor, ground->repertoire, &all);

    uint64_t resets_before = cost_of_resets(executor);
    struct opening opening = {executor, ground->spec};
    struct probe_list sharing = {0};
    opening_choose(&opening, ground->repertoire, &all, &sharing);
    bool ok = play_whole(ground, settings, &all, flags, trial, err);
    if (ok && sharing.len && goes_on(ground, trial) && opening_freeze(&opening, &ground->recording))
        play_after(&opening, ground, &sharing, flags & TRIAL_KEEPS, trial);
    ok = ok && play_whole(ground, settings, &sharing, flags, trial, err);
    uint64_t resets = cost_of_resets(executor) - resets_before;
    trial->cost += resets - MIN(resets, (uint64_t)FORK_COST); /* the first is part of the start */
    VEC_FREE(&sharing);
    VEC_FREE(&all);
    return ok;
}
