/* Plays whole conversations from a target's start, computing their dependent fields on the way. */
#pragma once

#include "exec/executor.h"
#include "oracle/bug.h"

struct spec;
struct player;

/* What came of a conversation. Starts zeroed, and may be played into again. */
struct play {
    struct talk talk; /* the steps that began, as they were sent, with the live replies */
    enum outcome outcome;
    int exit_status;     /* OUTCOME_EXITED */
    size_t undelivered;  /* the first message that could not be sent; 0 if there is none */
    uint32_t skipped_ms; /* in the last step */
    bool faulted;        /* a crash, a hang or runaway memory, in the last step */
    struct bug bug;
    struct buf details; /* of the fault, as from bug_describe() */
};

void play_free(struct play *play);

/* Called for each step's result, such as to collect coverage. */
struct step_watcher {
    unsigned flags; /* enum case_flags */
    void (*before)(void *context, struct executor *executor, size_t step);
    void (*after)(void *context, struct executor *executor, const struct step_result *result);
    void *context;
};

/* Borrows all three; `spec` may be NULL. The target starts when it is first needed, and again for a
 * conversation with another seed or date. Unless the config insists, each play gets a fresh fork,
 * so that a fault owes nothing to rewinding. */
MUST_USE struct player *player_new(const struct executor_config *target, const struct spec *spec,
                                   struct symbolizer *symbolizer);
void player_free(struct player *player);

/* Has a new player use a target that is running already, whatever a conversation's seed and date.
 */
void player_borrow(struct player *player, struct executor *executor);

/* Ends the target, so that the next play has a clean start. */
void player_stop(struct player *player);

const struct spec *player_spec(const struct player *player);
void player_set_spec(struct player *player, const struct spec *spec);
void player_watch(struct player *player, const struct step_watcher *watcher);

/* The processor time for one step after which it is a hang. */
uint32_t player_timeout_ms(const struct player *player);

/* A play asks for a shorter time-out, or for one of these. Patience makes the usual one several
 * times longer, unless that is the user's own. */
enum { PLAY_USUAL = 0, PLAY_PATIENT = INT32_MAX };

/* Patient, but for a fault that is known to be a hang. */
static inline uint32_t play_timeout_for(bool hang) {
    return hang ? PLAY_USUAL : PLAY_PATIENT;
}

/* Uses the conversation's own seed and date. Fails only if the target cannot be run. */
MUST_USE bool player_play(struct player *player, const struct talk *talk, uint32_t timeout_ms,
                          struct play *play, struct error *err);

/* Plays it from a clean start over real sockets, without the runtime. The recorded replies tell
 * which steps to wait for, and the last step is given time to fail. Each must be live_can_run(). */
MUST_USE bool player_play_live(struct player *player, const struct talk *talk, uint32_t timeout_ms,
                               struct play *play, struct error *err);

/* What the runtime saw of the target when it last started. */
const struct target_info *player_target(const struct player *player);
