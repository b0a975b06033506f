#include "oracle/examine.h"

static void evidence_clear(struct evidence *evidence) {
    buf_free(&evidence->signature);
    buf_free(&evidence->text);
    arena_free(&evidence->memory);
    *evidence = (struct evidence){0};
}

bool examine(const struct examiner *examiner, const struct talk *talk, struct play_options options,
             struct examination *examination, struct error *err) {
    struct recording *recording = &examination->recording;
    const struct observation seen = {&recording->talk, &recording->result, &examination->evidence};
    examination->bug.oracle = examination->disproved = NULL;

    /* A false suspicion may have ended the case early, so it is played again without that oracle.
     */
    for (struct oracle_set oracles = examiner->oracles;;) {
        evidence_clear(&examination->evidence);
        options.ignored = oracles_ignored_outcomes(oracles);
        options.monitors = oracles_monitors(oracles) | 1U << MONITOR_PLACES;
        if (!player_play(examiner->player, talk, options, recording, err))
            return false;
        const struct oracle *oracle = oracles_suspect(oracles, &seen);
        if (!oracle)
            return true;

        bool proven = true;
        if (oracle->prove && !oracle->prove(examiner->player, &seen, &proven, err))
            return false;
        if (proven) {
            oracle_identify(oracle, &seen, examiner->symbolizer, &examination->bug);
            return true;
        }
        examination->disproved = oracle;
        oracles = oracles_without(oracles, oracle);
    }
}

void examination_describe(const struct examination *examination, struct symbolizer *symbolizer,
                          struct buf *out) {
    const struct oracle *oracle = examination->bug.oracle;
    struct evidence evidence = examination->evidence; /* shares all, and is only read */
    const struct observation seen = {&examination->recording.talk, &examination->recording.result,
                                     &evidence};
    if (!oracle)
        return;
    size_t start = out->len;
    if (oracle->explain)
        oracle->explain(&seen, out);
    buf_add(out, buf_view(&evidence.text));
    if (observation_place(&seen)) {
        buf_add_text(out, out->len > start ? "\n" : "");
        bug_describe(&examination->bug, symbolizer, observation_place(&seen), out);
    }
}

void examination_free(struct examination *examination) {
    recording_free(&examination->recording);
    evidence_clear(&examination->evidence);
    examination->bug.oracle = examination->disproved = NULL;
}
