/* A message ends the listening server with a status other than 0.
 *
 * Some servers are started so that they serve one client and exit, as with `proftpd -X`. Their
 * status only says how that session went, so this oracle leaves them alone. */
#include "oracle/oracle.h"
#include "play/player.h"

/* A client that comes and goes without a word. */
static const struct step empty_session[] = {{.kind = STEP_OPEN, .connection = 1},
                                            {.kind = STEP_CLOSE, .connection = 1}};

static bool target_ended(const struct result *result) {
    return result->outcome == OUTCOME_EXITED || result->outcome == OUTCOME_SERVER_FAILED;
}

static bool applies(struct executor *executor) {
    const struct target_info *target = executor_target(executor);
    if (!target->can.owns_target || target->harness || target->client ||
        target->socket_source == SOCKET_ON_STDIO)
        return false;
    const struct result *result = executor_run_one(executor, empty_session, COUNT_OF(empty_session),
                                                   case_with(0), &(struct error){0});
    return !result || !target_ended(result);
}

static bool prove(struct player *player, const struct observation *seen, bool *proven,
                  struct error *err) {
    struct talk control = {.environment = environment_copy(&seen->talk->environment)};
    VEC_PUSH(&control.steps, step_copy(&seen->talk->steps.items[0]));
    talk_add(&control, STEP_CLOSE, 1);
    struct recording recording = {0};
    bool ok = player_play(player, &control, (struct play_options){0}, &recording, err);
    *proven = !target_ended(&recording.result);
    recording_free(&recording);
    talk_free(&control);
    return ok;
}

static void explain(const struct observation *seen, struct buf *out) {
    buf_printf(out, "The last step makes the listening server exit with status %d.\n",
               seen->result->exit_status);
}

const struct oracle oracle_server_exit = {
    .name = "server-exit",
    .outcome = OUTCOME_SERVER_FAILED,
    .prove = prove,
    .explain = explain,
    .applies = applies,
};
