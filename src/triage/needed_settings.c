#include "triage/needed_settings.h"

#include "triage/needs.h"
#include "triage/reproduce.h"

/* Every attempt that still hangs costs a time-out, so a short one stands in for the real one. */
enum { HURRIED_TIMEOUT_MS = 100 };

struct narrowing {
    const struct examiner *examiner;
    const struct examination *seen;
    struct examination again;
};

/* A target that does not start has not shown the bug. */
static bool shows(struct narrowing *narrowing, const struct talk *talk) {
    const char *name = narrowing->seen->bug.name;
    struct examination *again = &narrowing->again;
    struct error ignored;
    if (!examination_hung(narrowing->seen))
        return reproduce(narrowing->examiner, talk, name, again, &ignored) &&
               examination_shows(again, name);
    struct play_options hurried = {.timeout_ms = HURRIED_TIMEOUT_MS};
    return examine(narrowing->examiner, talk, hurried, again, &ignored) && examination_hung(again);
}

/* The first subset is the empty one. It is known to start, and shows how long that may take. */
static bool shows_with(void *owner, const struct settings *settings) {
    struct narrowing *narrowing = owner;
    player_hurry_starts(narrowing->examiner->player, settings->len > 0);
    struct talk talk = narrowing->seen->recording.talk; /* shares the steps */
    talk.environment.settings = *settings;
    return shows(narrowing, &talk);
}

bool needed_settings_narrow(const struct examiner *examiner, struct examination *seen,
                            struct error *err) {
    struct talk talk = seen->recording.talk; /* shares the steps */
    if (!talk.environment.settings.len)
        return true;
    struct narrowing narrowing = {examiner, seen};
    talk.environment.settings = settings_copy(&talk.environment.settings);
    settings_reduce(&talk.environment.settings, 0, shows_with, &narrowing);
    player_hurry_starts(examiner->player, false);

    /* This also leaves the player with a target that runs, as the caller had it. */
    struct examination *again = &narrowing.again;
    bool narrowed = reproduce(examiner, &talk, seen->bug.name, again, err) &&
                    examination_shows(again, seen->bug.name);
    bool ok = narrowed || reproduce(examiner, &seen->recording.talk, seen->bug.name, again, err);
    settings_free(&talk.environment.settings);
    examination_free(narrowed ? seen : again);
    if (narrowed) {
        *seen = *again;
        needs_record(examiner, seen);
    }
    return ok;
}

bool needed_settings_suffice(const struct examiner *examiner, const struct examination *seen) {
    const struct talk *talk = &seen->recording.talk;
    if (!talk->environment.settings.len || !seen->recording.result.crash)
        return false;
    struct talk silent = {.environment = talk->environment}; /* shares all that it holds */
    VEC_EACH (step, &talk->steps)
        if (!silent.steps.len || step->kind == STEP_WAIT || step->kind == STEP_STOP)
            VEC_PUSH(&silent.steps, *step);
    struct narrowing narrowing = {examiner, seen};
    bool suffice = shows(&narrowing, &silent);
    examination_free(&narrowing.again);
    VEC_FREE(&silent.steps);
    return suffice;
}

void needed_settings_describe(const struct settings *settings, struct settings_scope scope,
                              struct buf *out) {
    if (settings->len)
        buf_printf(out, "\nIt needs %s, beside the server's own configuration:\n",
                   settings->len == 1 ? "this setting" : "these settings");
    else if (!settings_scope_is_empty(scope))
        buf_add_text(out, "\nIt needs no setting beside the server's own configuration.\n");
    settings_format(settings, "    ", out);
}
