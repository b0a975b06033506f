#include "triage/reproduce.h"

enum { SAMPLES = 8, SAMPLE_TIMEOUT_MS = 50, TRIES_FOR_A_SAMPLED_BUG = 3 };

/* Short time-outs give samples cheaply, but may strike before the loop is reached. Those that end
 * in an earlier step are left out. */
static bool narrow_to_loop(const struct examiner *examiner, const struct talk *talk,
                           struct examination *seen, struct error *err) {
    uint32_t timeout_ms = player_timeout_ms(examiner->player, false) / 20;
    timeout_ms = MAX(timeout_ms, (uint32_t)SAMPLE_TIMEOUT_MS);
    struct examination sample = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < SAMPLES; i++) {
        struct play_options hurried = {.timeout_ms = timeout_ms + i};
        ok = examine(examiner, talk, hurried, &sample, err);
        if (ok && sample.bug.oracle == seen->bug.oracle &&
            sample.recording.played == seen->recording.played)
            bug_narrow(&seen->bug, &sample.bug);
    }
    examination_free(&sample);
    return ok;
}

bool reproduce(const struct examiner *given, const struct talk *talk, const char *name,
               struct examination *seen, struct error *err) {
    struct examiner focused = *given;
    focused.is_lenient = name != NULL;
    if (name)
        focused.oracles = oracles_focus(given->oracles, oracle_of_finding(name));
    const struct examiner *examiner = &focused;
    struct play_options options = {.patient = !name || !bug_names_a_hang(name)};
    for (int tries = name ? TRIES_FOR_A_SAMPLED_BUG : 1; tries > 0; tries--) {
        if (!examine(examiner, talk, options, seen, err))
            return false;
        if (!seen->bug.oracle || !seen->bug.sampled || (name && bug_adopt_loop(&seen->bug, name)))
            return true;
    }
    bool has_stacks = player_target(examiner->player)->can.owns_target;
    return !examination_hung(seen) || !has_stacks || narrow_to_loop(examiner, talk, seen, err);
}
