#include "play/player.h"

#include "base/clock.h"
#include "exec/layered.h"
#include "spec/context.h"

struct player {
    struct executor_config config;
    const struct spec *spec;
    bool borrows; /* its executor */

    struct executor *executor;      /* NULL while the target is not running */
    struct executor_config wanted;  /* the config, within the environment of the last play */
    struct executor_config settled; /* the same with what its start found out */
    struct target_info target;
    struct settings settings; /* of those two */
    uint64_t slowest_start_ms;
    bool hurries_starts;
};

struct player *player_new(const struct executor_config *config, const struct spec *spec) {
    struct player *player = NEW(struct player);
    *player = (struct player){.config = *config, .spec = spec, .wanted = *config};
    player->config.full_reports = true;
    player->config.avoids_rewinding = true;
    return player;
}

struct player *player_on(struct executor *executor, const struct spec *spec) {
    struct player *player = NEW(struct player);
    *player = (struct player){
        .spec = spec, .borrows = true, .executor = executor, .target = *executor_target(executor)};
    return player;
}

struct player *player_unaltered(const struct player *player) {
    struct executor_config config = player->settled;
    config.unaltered = true;
    config.debugged = false;
    return player_new(&config, player->spec);
}

void player_stop(struct player *player) {
    if (player->borrows)
        return;
    executor_free(player->executor);
    player->executor = NULL;
}

void player_hurry_starts(struct player *player, bool hurries) {
    if (!hurries)
        player_stop(player); /* its executor would keep the short limit for restarts */
    player->hurries_starts = hurries;
}

void player_free(struct player *player) {
    if (!player)
        return;
    player_stop(player);
    settings_free(&player->settings);
    free(player);
}

const struct spec *player_spec(const struct player *player) {
    return player->spec;
}

const struct executor_config *player_config(const struct player *player) {
    return &player->config;
}

const struct target_info *player_target(const struct player *player) {
    return &player->target;
}

const struct executor *player_executor(const struct player *player) {
    return player->executor;
}

uint32_t player_timeout_ms(const struct player *player, bool patient) {
    return player->wanted.timeout_ms
               ?: patient ? PLAYER_PATIENT_TIMEOUT_MS
                          : EXECUTOR_DEFAULT_TIMEOUT_MS;
}

static bool start_target(struct player *player, struct error *err) {
    struct executor_config config = player->wanted;
    if (player->hurries_starts) {
        config.kind = player->target.kind;
        config.start_ms = executor_start_limit_ms(player->slowest_start_ms);
    }
    uint64_t began_ms = clock_now_ms();
    struct executor *started = executor_start(&config, err);
    if (!started)
        return false;
    if (!player->hurries_starts)
        player->slowest_start_ms = MAX(player->slowest_start_ms, clock_now_ms() - began_ms);
    player->settled = executor_config_settled(&player->wanted, started);
    player->executor = executor_with_layer(started, player->spec);
    player->target = *executor_target(player->executor);
    return true;
}

static bool prepare_target(struct player *player, const struct talk *talk,
                           struct play_options options, struct error *err) {
    struct executor_config wanted = executor_config_within(&player->config, &talk->environment);
    wanted.exact_faults = player->wanted.exact_faults || talk_fault_groups(talk) & FAULTS_NET;
    bool measures = options.watcher && options.watcher->flags & CASE_ALL_FEATURES;
    wanted.breakpoints = measures ? BREAKPOINTS_AUTO : BREAKPOINTS_NONE;
    if (!executor_configs_agree(&wanted, &player->wanted))
        player_stop(player);
    if (!player->executor) {
        settings_free(&player->settings);
        player->settings = settings_copy(wanted.settings);
    }
    wanted.settings = &player->settings;
    player->wanted = wanted;

    if (!player->executor && !start_target(player, err))
        return false;
    uint32_t timeout_ms = player_timeout_ms(player, options.patient);
    executor_set_timeout(player->executor, MIN(options.timeout_ms ?: timeout_ms, timeout_ms));
    executor_ignore(player->executor, options.ignored);
    return true;
}

static bool play_watched(struct recording *recording, const struct playing *playing,
                         const struct step_watcher *watcher, struct error *err) {
    size_t index = recording->played;
    if (watcher->before)
        watcher->before(watcher->owner, playing->executor, index);
    if (!recording_play(recording, playing, index + 1, err))
        return false;
    if (watcher->after && index < recording->result.step_count)
        watcher->after(watcher->owner, playing->executor, &recording->talk.steps.items[index],
                       &recording->result.steps[index]);
    return true;
}

static bool play_steps(struct player *player, const struct talk *talk, struct play_options options,
                       struct recording *recording, struct error *err) {
    static const struct step_watcher nobody;
    const struct step_watcher *watcher = options.watcher ?: &nobody;
    executor_monitor(player->executor, options.monitors, options.aim);
    struct playing playing = {player->executor, player->spec,
                              .empties_replies = options.empties_replies};
    playing.context = player->spec ? context_new(player->spec) : NULL;
    bool ok = true;
    bool awaits_replies = player->config.unaltered; /* until one has been awaited in vain */
    if (options.at_once && !awaits_replies)
        ok = recording_play(recording, &playing, talk->steps.len, err);
    for (size_t i = recording->played;
         ok && i < talk->steps.len && recording->result.outcome == OUTCOME_IDLE; i++) {
        bool awaits = awaits_replies && talk->steps.items[i].replies.len;
        playing.options = case_with(watcher->flags | (awaits ? CASE_AWAITS_REPLY : 0));
        ok = play_watched(recording, &playing, watcher, err);
        if (awaits && !recording->talk.steps.items[i].replies.len)
            awaits_replies = false;
    }
    context_free(playing.context);
    return ok;
}

bool player_play(struct player *player, const struct talk *talk, struct play_options options,
                 struct recording *recording, struct error *err) {
    recording_begin(recording, talk->steps.items, talk->steps.len);
    environment_free(&recording->talk.environment);
    recording->talk.environment = environment_copy(&talk->environment);
    bool ok = (player->borrows || prepare_target(player, talk, options, err)) &&
              play_steps(player, talk, options, recording, err);
    talk_truncate(&recording->talk, recording->played);
    if (!ok)
        player_stop(player);
    return ok;
}
