/* Plays whole conversations, each from the target's start and in the environment that it records.
 *
 * This is the first half of the way from a case to a bug, and oracle/examine.h is the second. The
 * fuzzing loop does not come through here, since it starts from frozen states. It shares
 * recording.h. */
#pragma once

#include "play/recording.h"

struct player;

/* Borrows both; `spec` may be NULL. The target starts when it is first needed, and again for a
 * conversation with another environment. Unless the config names `rewind`, each play gets a fresh
 * process, so that a bug owes nothing to rewinding. */
MUST_USE struct player *player_new(const struct executor_config *config, const struct spec *spec);

/* A player for a target that is running already, which it borrows and never starts again. Neither
 * environments nor the time-outs and ignored outcomes of a play have any effect on it. */
MUST_USE struct player *player_on(struct executor *executor, const struct spec *spec);

/* A player for the target that this one played last, but as its users run it: over real sockets,
 * with its own time and randomness. There, the recorded replies tell which steps to wait for. */
MUST_USE struct player *player_unaltered(const struct player *player);

void player_free(struct player *player);

/* Ends the target, so that the next play has a clean start. */
void player_stop(struct player *player);

/* For settings with which the target may never finish starting. While this is on, each start uses
 * the same kind of executor as the last, and has the limit of executor_start_limit_ms(). */
void player_hurry_starts(struct player *player, bool hurries);

/* Called around each step, such as to collect coverage. Either function may be NULL. */
struct step_watcher {
    unsigned flags; /* enum case_flags */
    void (*before)(void *owner, struct executor *executor, size_t index);
    void (*after)(void *owner, struct executor *executor, const struct step *step,
                  const struct step_result *result);
    void *owner;
};

enum { PLAYER_PATIENT_TIMEOUT_MS = 4000 };

/* Zeroed for a plain play. */
struct play_options {
    /* What looks like a hang may be slow work, or a long way to a crash. A patient play allows
     * PLAYER_PATIENT_TIMEOUT_MS, unless the user has set a time-out. */
    bool patient;
    /* The steps go one at a time, so that each has the whole time-out. With this they share it,
     * which is faster, and no watcher is called. */
    bool at_once;
    bool empties_replies; /* as in `struct playing`, for a play whose replies would fill memory */
    uint32_t timeout_ms;  /* a shorter one than the usual, or 0 */
    unsigned ignored;     /* outcomes, as for executor_ignore() */
    unsigned monitors;    /* as for executor_monitor() */
    struct monitor_aim aim;
    const struct step_watcher *watcher;
};

/* The recording ends with the last step that was run. Fails only if the target cannot be run. */
MUST_USE bool player_play(struct player *player, const struct talk *talk,
                          struct play_options options, struct recording *recording,
                          struct error *err);

const struct spec *player_spec(const struct player *player);

/* As given to player_new(). */
const struct executor_config *player_config(const struct player *player);

/* The processor time after which a step is a hang, in the environment of the last play. `patient`
 * is as in struct play_options. */
uint32_t player_timeout_ms(const struct player *player, bool patient);

/* Of the last play. */
const struct target_info *player_target(const struct player *player);

/* The executor of the last play, or NULL once the target has been stopped. */
const struct executor *player_executor(const struct player *player);
