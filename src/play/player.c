#include "play/player.h"

#include "exec/layered.h"
#include "oracle/oracle.h"
#include "spec/context.h"

enum { DEFAULT_TIMEOUT_MS = 1000, PATIENT_TIMEOUT_MS = 4000 };

struct player {
    struct executor_config config;
    const struct spec *spec;
    struct symbolizer *symbolizer;
    struct executor *executor; /* NULL while the target is not running */
    bool borrowed;
    bool layered; /* steps are encoded on their way, as for TLS */
    struct target_info target;
    struct step_watcher watcher;
    bool may_be_patient;
};

void play_free(struct play *play) {
    talk_free(&play->talk);
    buf_free(&play->details);
}

struct player *player_new(const struct executor_config *target, const struct spec *spec,
                          struct symbolizer *symbolizer) {
    struct player *player = NEW(struct player);
    *player = (struct player){.config = *target, .spec = spec, .symbolizer = symbolizer};
    player->config.full_reports = true;
    player->config.kind = executor_kind_for_replay(target);
    player->may_be_patient = !target->timeout_ms && !target->remote.address;
    if (!target->timeout_ms)
        player->config.timeout_ms = DEFAULT_TIMEOUT_MS;
    return player;
}

void player_borrow(struct player *player, struct executor *executor) {
    player->executor = executor;
    player->borrowed = true;
}

void player_stop(struct player *player) {
    if (player->borrowed)
        return;
    if (player->executor)
        executor_free(player->executor);
    player->executor = NULL;
}

void player_free(struct player *player) {
    if (player)
        player_stop(player);
    free(player);
}

const struct spec *player_spec(const struct player *player) {
    return player->spec;
}

void player_set_spec(struct player *player, const struct spec *spec) {
    if (spec || player->spec) /* the executor may have been wrapped for one */
        player_stop(player);
    player->spec = spec;
}

void player_watch(struct player *player, const struct step_watcher *watcher) {
    player->watcher = watcher ? *watcher : (struct step_watcher){0};
}

uint32_t player_timeout_ms(const struct player *player) {
    return player->config.timeout_ms;
}

static uint32_t granted_ms(const struct player *player, uint32_t wanted_ms) {
    uint32_t usual_ms = player->config.timeout_ms;
    if (wanted_ms == PLAY_PATIENT)
        return player->may_be_patient ? PATIENT_TIMEOUT_MS : usual_ms;
    return wanted_ms == PLAY_USUAL ? usual_ms : MIN(wanted_ms, usual_ms);
}

static bool start_for(struct player *player, const struct talk *talk, uint32_t timeout_ms,
                      struct error *err) {
    if (player->borrowed)
        return true;
    if (player->config.seed != talk->environment.seed ||
        player->config.clock_s != talk->environment.clock_s)
        player_stop(player);
    player->config.seed = talk->environment.seed;
    player->config.clock_s = talk->environment.clock_s;
    bool wants_features = player->watcher.flags & CASE_ALL_FEATURES;
    player->config.breakpoints = wants_features ? BREAKPOINTS_AUTO : BREAKPOINTS_NONE;
    if (!player->executor) {
        struct executor *plain = executor_start(&player->config, err);
        player->executor = executor_with_layer(plain, player->spec);
        player->layered = player->executor != plain;
    }
    if (!player->executor)
        return false;
    player->target = *executor_target(player->executor);
    executor_set_timeout(player->executor, granted_ms(player, timeout_ms));
    return true;
}

static const struct result *run_watched(struct player *player, const struct step *step,
                                        size_t index, unsigned flags, struct error *err) {
    const struct step_watcher *watcher = &player->watcher;
    if (watcher->before)
        watcher->before(watcher->context, player->executor, index);
    const struct result *result =
        executor_run_one(player->executor, step, 1, case_with(flags | watcher->flags), err);
    if (result && result->step_count && watcher->after)
        watcher->after(watcher->context, player->executor, &result->steps[0]);
    return result;
}

/* Takes in the result of the last step of play->talk. */
static void record(struct player *player, const struct result *result, struct play *play) {
    size_t index = play->talk.steps.len - 1;
    struct step *step = &play->talk.steps.items[index];
    result_record_replies(result, step, 1);
    play->outcome = result->outcome;
    play->exit_status = result->exit_status;
    play->skipped_ms = result->step_count ? result->steps[0].skipped_ms : 0;
    bool delivered = result->step_count && result->steps[0].delivered;
    if (!play->undelivered && step->kind == STEP_SEND && !delivered && !result->crash)
        play->undelivered = index;
    if (result->crash) {
        play->faulted = true;
        struct observation seen = {&play->talk, result};
        oracle_identify(oracles_suspect(oracles_default(), &seen), &seen, player->symbolizer,
                        &play->bug);
        bug_describe(&play->bug, player->symbolizer, result->crash, &play->details);
    }
}

/* Once a reply has been waited for in vain, none is again. */
static bool play_steps(struct player *player, const struct talk *talk, struct play *play,
                       struct error *err) {
    talk_free(&play->talk);
    play->talk.environment.seed = talk->environment.seed;
    play->talk.environment.clock_s = talk->environment.clock_s;
    play->outcome = OUTCOME_IDLE;
    play->undelivered = play->details.len = 0;
    play->faulted = false;

    struct context *context = player->spec ? context_new(player->spec) : NULL;
    bool ok = true, hopeful = true;
    for (size_t i = 0; i < talk->steps.len && play->outcome == OUTCOME_IDLE; i++) {
        struct step *step = VEC_ADD(&play->talk.steps);
        *step = step_copy(&talk->steps.items[i]);
        if (context)
            context_refresh(context, step);
        bool answers = hopeful && step->replies.len;
        unsigned patience = player->config.unaltered && (answers || i + 1 == talk->steps.len)
                                ? CASE_AWAITS_REPLY
                                : 0;
        bool accepts = steps_accept(talk->steps.items + i + 1, talk->steps.len - i - 1);
        /* A running server is checked for life when a case ends. */
        bool ends = i + 1 == talk->steps.len && player->config.remote.address;
        unsigned flags = (ends ? 0 : CASE_CONTINUES) | (accepts ? CASE_ACCEPTS_LATER : 0);
        const struct result *result = run_watched(player, step, i, flags | patience, err);
        ok = result != NULL;
        if (!ok)
            break;
        record(player, result, play);
        hopeful = hopeful && (!answers || step->replies.len);
        if (context)
            context_observe(context, step);
    }
    if (context)
        context_free(context);
    return ok;
}

bool player_play(struct player *player, const struct talk *talk, uint32_t timeout_ms,
                 struct play *play, struct error *err) {
    bool ok = start_for(player, talk, timeout_ms, err) && play_steps(player, talk, play, err) &&
              (play->outcome != OUTCOME_IDLE || executor_reset(player->executor, err));
    if (!ok)
        player_stop(player);
    return ok;
}

bool player_play_live(struct player *player, const struct talk *talk, uint32_t timeout_ms,
                      struct play *play, struct error *err) {
    struct executor_config config = player->config;
    config.timeout_ms = granted_ms(player, timeout_ms);
    if (player->target.listener_count)
        config.port = player->target.listeners[0];
    config.client |= player->target.client;
    config.kind = EXECUTOR_SOCKET;
    config.unaltered = true;
    struct player *over_sockets = player_new(&config, player->spec, player->symbolizer);
    bool played = player_play(over_sockets, talk, PLAY_USUAL, play, err);
    play->talk.environment.seed = ~talk->environment.seed;
    player_free(over_sockets);
    return played;
}

const struct target_info *player_target(const struct player *player) {
    return &player->target;
}
