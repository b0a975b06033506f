/* backtalk replay: plays conversations, and says of each whether it still crashes the target. */
#include "base/text.h"
#include "cli/playback.h"
#include "triage/confirm.h"
#include "triage/debugger.h"
#include "triage/known.h"
#include "triage/verdict.h"

#include <stdio.h>

struct tally {
    size_t verdicts[REPLAY_DIVERGED + 1];
    size_t known; /* of the crashes */
};

static void add_divergence(const struct stage *stage, struct judgement judgement, struct buf *out) {
    buf_printf(out, "\nAt step %zu %s. The file has:\n", judgement.step, judgement.why);
    struct buf step = {0};
    talk_format_step(&stage->recorded, judgement.step, &step);
    for (struct view rest = buf_view(&step), line; text_next_line(&rest, &line);)
        buf_printf(out, "    %.*s\n", (int)line.len, line.data);
    buf_free(&step);
    buf_printf(out, "diverged at step %zu\n", judgement.step);
}

static void add_fault(const struct stage *stage, const struct play *play, bool expected, bool known,
                      struct buf *out) {
    buf_add_text(out, play->details.len ? "\n" : "");
    buf_add(out, buf_view(&play->details));
    buf_add_byte(out, '\n');
    bug_headline(&play->bug, out);
    buf_printf(out, "\nThis is %s%s", play->bug.name, known ? ", which is known" : "");
    if (!expected) {
        buf_add_text(out, ". The file expects ");
        text_escape_line(out, view_of_text(stage->notes.expect));
    }
    buf_printf(out, ".\n%s\n", expected ? "reproduced" : "different crash");
}

static void print(struct buf *out) {
    fputs(buf_text(out), stdout);
    fflush(stdout);
    out->len = 0;
}

static void add_conversation(const struct play *play, struct buf *out) {
    for (size_t i = 0; i < play->talk.steps.len; i++)
        talk_format_step(&play->talk, i, out);
    if (play->outcome == OUTCOME_EXITED)
        buf_printf(out, "# the target exited with status %d\n", play->exit_status);
}

static bool add_verdict(const struct stage *stage, const struct play *play,
                        const struct strings *known, struct tally *tally, struct buf *out,
                        struct error *err) {
    struct judgement judgement = verdict_judge(stage->spec, &stage->recorded, &stage->notes, play);
    if (!verdict_cross_examine(stage->player, &stage->recorded, &stage->notes, play, &judgement,
                               err))
        return false;
    bool is_known = play->faulted && known_has(known, &play->bug);
    tally->verdicts[judgement.verdict]++;
    tally->known += is_known;
    if (play->faulted)
        add_fault(stage, play, judgement.verdict == REPLAY_REPRODUCED, is_known, out);
    else if (judgement.verdict == REPLAY_DIVERGED)
        add_divergence(stage, judgement, out);
    else
        buf_add_text(out, "passed\n");
    return true;
}

static bool replay_loaded(struct stage *stage, const struct strings *known, struct tally *tally,
                          struct buf *out, struct error *err) {
    struct talk talk = stage_talk(stage);
    struct play play = {0};
    bool ok = confirm_replay(stage->player, &talk, stage->notes.expect, &play, err);
    if (ok &&
        verdict_judge(stage->spec, &stage->recorded, &stage->notes, &play).verdict ==
            REPLAY_DIVERGED &&
        stage_reconsider(stage))
        ok = confirm_replay(stage->player, &talk, stage->notes.expect, &play, err);
    if (ok) {
        add_conversation(&play, out);
        print(out);
    }
    if (ok && play.faulted && stage->typed->gdb && !player_target(stage->player)->can.debugging) {
        text_warn("gdb cannot attach under the socket executor, which traces the target itself");
    } else if (ok && play.faulted && stage->typed->gdb) {
        ok = debugger_play(stage->player, &talk, &play, err);
        play.details.len = 0;
    }
    ok = ok && add_verdict(stage, &play, known, tally, out, err);
    if (ok)
        print(out);
    play_free(&play);
    return ok;
}

static bool replay_all(const struct options *options, const struct strings *files,
                       const struct strings *known, struct tally *tally, struct error *err) {
    struct stage stage = {.typed = options};
    struct buf out = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < files->len; i++) {
        buf_add_text(&out, i ? "\n# " : "# ");
        text_escape_line(&out, view_of_text(files->items[i]));
        buf_add_byte(&out, '\n');
        ok = stage_load(&stage, files->items[i], err) &&
             replay_loaded(&stage, known, tally, &out, err);
    }
    buf_free(&out);
    stage_free(&stage);
    return ok;
}

static int conclude(const struct tally *tally, size_t files) {
    const size_t *count = tally->verdicts;
    if (files != 1)
        fprintf(stderr,
                "\n%zu conversations: %zu passed, %zu reproduced, %zu crashed differently, %zu "
                "diverged. %zu of the crashes are known.\n",
                files, count[REPLAY_PASSED], count[REPLAY_REPRODUCED],
                count[REPLAY_DIFFERENT_CRASH], count[REPLAY_DIVERGED], tally->known);
    if (count[REPLAY_REPRODUCED] + count[REPLAY_DIFFERENT_CRASH] > tally->known)
        return STATUS_FOUND;
    return count[REPLAY_DIVERGED] ? ERROR_MACHINE : STATUS_CLEAN;
}

static int run(struct options *options, struct error *err) {
    struct strings files = {0}, known = {0};
    struct tally tally = {0};
    bool ok = known_load(&options->known, &known, err);
    VEC_EACH (operand, &options->operands)
        ok = ok && stage_list(*operand, &files, err);
    ok = ok && replay_all(options, &files, &known, &tally, err);
    int status = ok ? conclude(&tally, files.len) : (int)err->kind;
    strings_free(&files);
    strings_free(&known);
    return status;
}

const struct command command_replay = {
    .name = "replay",
    .usage = "[OPTION...] FILE|DIR... [-- PROGRAM [ARG...]]",
    .summary = "Play conversations, and print them with the target's replies",
    .examples = "  backtalk replay backtalk-out/findings/SIGSEGV-0123456789ab\n"
                "  backtalk replay --known open-bugs regressions -- ./server -c test.conf\n",
    .bit = FOR_REPLAY,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .takes_program = true,
    .run = run,
};
