#include "triage/confirm.h"

#include "base/rng.h"
#include "base/text.h"

#include "triage/verdict.h"

enum { SAMPLES = 8, SAMPLE_TIMEOUT_MS = 50, TRIES_FOR_A_SAMPLE = 3, LONGEST_REAL_WAIT_MS = 2000 };

/* Shares the steps. */
static struct talk under_other_seed(const struct talk *talk) {
    struct talk other = *talk;
    other.environment.seed = rng_next(&(struct rng){talk->environment.seed}) >> 32;
    return other;
}

/* Short time-outs give samples cheaply, but may strike before the loop is reached. Those that end
 * in an earlier step are left out. */
static bool narrow(struct player *player, const struct talk *talk, struct play *play,
                   struct error *err) {
    struct play sample = {0};
    bool ok = true;
    bool hung = play->outcome == OUTCOME_HUNG && player_target(player)->kind != EXECUTOR_CONNECT;
    uint32_t timeout_ms = MAX(player_timeout_ms(player) / 20, (uint32_t)SAMPLE_TIMEOUT_MS);
    for (uint32_t i = 0; ok && hung && i < SAMPLES; i++) {
        ok = player_play(player, talk, timeout_ms + i, &sample, err);
        if (ok && sample.outcome == play->outcome && sample.talk.steps.len == play->talk.steps.len)
            bug_narrow(&play->bug, &sample.bug);
    }
    play_free(&sample);
    return ok;
}

bool confirm_replay(struct player *player, const struct talk *talk, const char *name,
                    struct play *play, struct error *err) {
    /* What looks like a hang may be slow work, or a long way to a crash. */
    uint32_t timeout_ms = play_timeout_for(name && bug_names_a_hang(name));
    for (int tries = name ? TRIES_FOR_A_SAMPLE : 1; tries > 0; tries--) {
        if (!player_play(player, talk, timeout_ms, play, err))
            return false;
        if (!play->faulted || !play->bug.sampled || (name && bug_adopt(&play->bug, name)))
            return true;
    }
    return narrow(player, talk, play, err);
}

/* Replaces the confirmation's play if the conversation has the same fault. */
static bool replay_into(struct player *player, const struct talk *talk,
                        struct confirmation *confirmation, bool *same, struct error *err) {
    struct play play = {0};
    const char *name = confirmation->play.bug.name;
    bool ok = confirm_replay(player, talk, name, &play, err);
    *same = ok && play.faulted && strcmp(play.bug.name, name) == 0;
    play_free(*same ? &confirmation->play : &play);
    if (*same)
        confirmation->play = play;
    return ok;
}

bool confirm_talk(struct player *player, const struct talk *talk, struct confirmation *confirmation,
                  struct error *err) {
    struct play *play = &confirmation->play;
    confirmation->proof = PROOF_NONE;
    player_stop(player);
    if (!confirm_replay(player, talk, NULL, play, err))
        return false;
    if (!play->faulted)
        return true;

    struct talk other = under_other_seed(talk);
    struct play again = {0};
    bool ok = confirm_replay(player, &other, play->bug.name, &again, err);
    bool same = again.faulted && strcmp(again.bug.name, play->bug.name) == 0;
    confirmation->any_seed = same;
    confirmation->proof = same ? PROOF_RUNTIME : PROOF_RECORDED_SEED;
    play_free(&again);
    return ok;
}

/* Whether the fault came later than real sockets are watched for it. */
static bool outwaits_real_sockets(const struct play *play) {
    bool replied = play->talk.steps.items[play->talk.steps.len - 1].replies.len;
    return play->skipped_ms > (replied ? 0 : EXECUTOR_REPLY_PATIENCE_MS);
}

static enum proof try_live(struct player *player, const struct confirmation *confirmation) {
    const struct talk *talk = &confirmation->play.talk;
    enum proof otherwise = confirmation->any_seed ? PROOF_RUNTIME : PROOF_RECORDED_SEED;
    uint64_t wait_ms = 0;
    bool possible = true;
    VEC_EACH (step, &talk->steps) {
        wait_ms += step->kind == STEP_WAIT ? step->wait_ms : 0;
        possible = possible && step->kind != STEP_PASS;
    }
    if (player_target(player)->harness)
        return PROOF_HARNESS;
    if (player_target(player)->kind == EXECUTOR_CONNECT)
        return PROOF_SOCKETS;
    if ((wait_ms || outwaits_real_sockets(&confirmation->play)) && confirmation->any_seed)
        otherwise = PROOF_VIRTUAL_TIME;
    if (!possible || wait_ms > LONGEST_REAL_WAIT_MS)
        return otherwise;

    struct play play = {0};
    struct error why;
    enum proof proof = otherwise;
    uint32_t timeout_ms = play_timeout_for(confirmation->play.outcome == OUTCOME_HUNG);
    if (!player_play_live(player, talk, timeout_ms, &play, &why))
        text_warn("%s", why.text);
    else if (play.faulted)
        proof = PROOF_SOCKETS;
    else if (otherwise == PROOF_RUNTIME &&
             verdict_judge(player_spec(player), talk, &(struct talk_notes){.expect = ""}, &play)
                     .verdict == REPLAY_PASSED)
        proof = PROOF_REFUTED;
    play_free(&play);
    return proof;
}

void confirm_live(struct player *player, struct confirmation *confirmation) {
    if (proof_holds(confirmation->proof) && confirmation->proof != PROOF_SOCKETS)
        confirmation->proof = try_live(player, confirmation);
}

bool confirm_minimized(struct player *player, const struct talk *talk, struct budget budget,
                       struct confirmation *confirmation, struct minimized *done,
                       struct error *err) {
    bool any_seed = confirmation->any_seed;
    struct talk small = talk_copy(talk);
    while (small.steps.len > confirmation->play.talk.steps.len)
        step_free(&small.steps.items[--small.steps.len]);
    if (any_seed)
        small.environment.seed = under_other_seed(talk).environment.seed;

    bool same = false;
    bool ok = minimize_talk(player, &small, confirmation->play.bug.name, budget, done, err);
    player_stop(player);
    small.environment.seed = talk->environment.seed;
    ok = ok && replay_into(player, &small, confirmation, &same, err);
    if (ok && !same && any_seed) { /* what is left depends on the randomness after all */
        small.environment.seed = under_other_seed(talk).environment.seed;
        ok = replay_into(player, &small, confirmation, &same, err);
        confirmation->any_seed = !same;
    }
    done->complete = done->complete && same;
    talk_free(&small);
    return ok;
}
