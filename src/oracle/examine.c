#include "oracle/examine.h"

bool examine(const struct examiner *examiner, const struct talk *talk, struct play_options options,
             struct examination *examination, struct error *err) {
    struct recording *recording = &examination->recording;
    const struct observation seen = {&recording->talk, &recording->result};
    examination->bug.oracle = examination->disproved = NULL;

    /* A false suspicion may have ended the case early, so it is played again without that oracle. */
    for (struct oracle_set oracles = examiner->oracles;;) {
        options.ignored = oracles_ignored_outcomes(oracles);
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
    const struct observation seen = {&examination->recording.talk, &examination->recording.result};
    if (oracle && oracle->explain) {
        oracle->explain(&seen, out);
        buf_add_text(out, seen.result->crash ? "\n" : "");
    }
    if (oracle && seen.result->crash)
        bug_describe(&examination->bug, symbolizer, seen.result->crash, out);
}

void examination_free(struct examination *examination) {
    recording_free(&examination->recording);
    examination->bug.oracle = examination->disproved = NULL;
}
