#include "triage/report.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/quantity.h"
#include "base/text.h"
#include "binary/symbols.h"
#include "explain/excerpt.h"
#include "explain/explanation.h"
#include "explain/needed.h"
#include "oracle/process_name.h"
#include "triage/needed_settings.h"

#include <inttypes.h>
#include <unistd.h>

#define UNDER_RUNTIME "Confirmed by a clean start under Backtalk's runtime. "

static const struct {
    const char *name;
    const char *words;
} proofs[] = {
    [PROOF_NONE] = {NULL, "Not confirmed: the fuzzer saw this, but it did not happen again from a "
                          "clean start."},
    [PROOF_UNTRIED] = {NULL, "Not confirmed: the run ended before this could be tried from a clean "
                             "start. Replay it, or resume the run."},
    [PROOF_REFUTED] = {NULL, "Not confirmed: it happens under Backtalk's runtime, but not over "
                             "real sockets."},
    [PROOF_RECORDED_SEED] = {"runtime-recorded-seed",
                             UNDER_RUNTIME "It needs the recorded randomness."},
    [PROOF_RUNTIME] = {"runtime",
                       UNDER_RUNTIME "The conversation could not be repeated over real sockets."},
    [PROOF_VIRTUAL_TIME] = {"runtime-virtual-time", UNDER_RUNTIME "It needs virtual time."},
    [PROOF_HARNESS] = {"runtime-harness", UNDER_RUNTIME "A harness has no sockets."},
    [PROOF_MONITOR] = {"runtime-monitor", UNDER_RUNTIME
                       "It was seen from inside the server, and not over real sockets."},
    [PROOF_INJECTED] = {"runtime-injected-fault", UNDER_RUNTIME
                        "It needs an injected fault, which a client alone may be unable to cause."},
    [PROOF_SOCKETS] = {"sockets",
                       "Confirmed by a clean start over real sockets, without Backtalk's runtime."},
};

static json_t *escaped(const char *text) {
    if (!text)
        return json_null();
    struct buf safe = {0};
    text_escape_line(&safe, view_of_text(text));
    json_t *value = json_string(buf_text(&safe));
    buf_free(&safe);
    return value;
}

/* For the caller to free; NULL without debug information. */
static char *source_of(const struct stack_frame *frame) {
    const char *folder = frame->location ? frame->location->folder : NULL;
    return frame->file ? source_path_resolve(folder, frame->file) : NULL;
}

static json_t *settings_to_json(const struct talk *talk) {
    json_t *lines = json_array();
    struct buf line = {0};
    VEC_EACH (setting, &talk->environment.settings) {
        line.len = 0;
        setting_format(setting, &line);
        json_array_append_new(lines, json_string(buf_text(&line)));
    }
    buf_free(&line);
    return lines;
}

static json_t *frame_to_json(const struct stack_frame *frame) {
    char *file = source_of(frame);
    json_t *object = json_pack(
        "{so so so so sI sb}", "function", escaped(frame->function), "file", escaped(file), "line",
        frame->line ? json_integer(frame->line) : json_null(), "module", escaped(frame->module),
        "offset", (json_int_t)frame->offset, "own", frame->own);
    free(file);
    return object;
}

json_t *report_excerpts(const struct bug *bug, const struct source_tree *sources,
                        struct secrets *passwords) {
    const size_t frames[] = {bug->top, stack_next_own(&bug->stack, 0)};
    size_t count = frames[0] == frames[1] || bug->sampled ? 1 : 2;
    json_t *excerpts = json_array();
    for (size_t i = 0; i < count && frames[i] < bug->stack.len; i++) {
        const struct stack_frame *frame = &bug->stack.frames[frames[i]];
        char *file = source_of(frame);
        struct excerpt_place place = {file, frame->line, frame->module,
                                      frame->location && frame->location->made_up};
        if (file && frame->line)
            json_array_append_new(excerpts, excerpt_take(sources, place, passwords));
        free(file);
    }
    if (json_object_get(json_array_get(excerpts, 1), "cause"))
        json_array_remove(excerpts, 1);
    return excerpts;
}

json_t *report_facts(const struct confirmation *confirmation,
                     const struct report_context *context) {
    const struct bug *bug = &confirmation->seen.bug;
    json_t *stack = json_array();
    for (size_t i = 0; i < bug->stack.len; i++)
        json_array_append_new(stack, frame_to_json(&bug->stack.frames[i]));
    struct buf summary = {0};
    bug_headline(bug, &summary);
    json_t *facts = json_pack("{ss ss ss? sI so}", "kind", bug->kind, "summary", buf_text(&summary),
                              "confirmed_by", proofs[confirmation->proof].name, "messages",
                              (json_int_t)talk_message_count(&confirmation->seen.recording.talk),
                              "stack", stack);
    const struct crash *crash = confirmation->seen.recording.result.crash;
    json_object_set_new(facts, "process",
                        crash ? process_name_to_json(&crash->process) : json_null());
    json_object_set_new(facts, "settings", settings_to_json(&confirmation->seen.recording.talk));
    json_object_set_new(facts, EXCERPTS,
                        report_excerpts(bug, context->sources, context->passwords));
    json_object_set(facts, NEEDED_FIELDS, confirmation->needed_fields ?: json_null());
    buf_free(&summary);
    return facts;
}

enum proof report_proof(const json_t *facts) {
    enum proof proof = COUNT_OF(proofs) - 1;
    while (proof > PROOF_RECORDED_SEED &&
           strcmp(document_text(facts, "confirmed_by"), proofs[proof].name) != 0)
        proof--;
    return proof;
}

static void add_word(struct buf *out, const char *word) {
    buf_add_byte(out, ' ');
    text_shell_word(out, word);
}

static void add_path(struct buf *out, const char *path) {
    char *absolute = path_absolute(path);
    add_word(out, absolute);
    free(absolute);
}

/* The options that a conversation cannot hold, since they name programs and places. The values of
 * --env are private, and come from the run. */
static void add_program(const struct executor_config *target, struct buf *out) {
    buf_add_text(out, " --cwd");
    add_path(out, target->cwd ?: ".");
    if (target->no_sandbox)
        buf_add_text(out, " --no-sandbox");
    for (char *const *file = target->varies.files; file && *file; file++) {
        buf_add_text(out, " --vary-config");
        add_path(out, *file);
    }
    if (target->varies.arguments)
        buf_add_text(out, " --vary-args");
    for (char *const *helper = target->helpers; helper && *helper; helper++) {
        buf_add_text(out, " --helper");
        add_word(out, *helper);
    }
    if (target->resets_helpers)
        buf_add_text(out, " --reset-helpers");
    buf_add_text(out, " --");
    for (char *const *word = target->argv; *word; word++) {
        if (word == target->argv && strchr(*word, '/') && path_kind(*word) == PATH_FILE)
            add_path(out, *word);
        else
            add_word(out, *word);
    }
}

/* Spells everything out, so that it works from any folder and after the run is resumed with
 * another program. */
static void add_command(const struct executor_config *target, const char *findings,
                        const char *name, struct buf *out) {
    char *file = xprintf("%s/%s/" FINDING_CASE, findings, name);
    buf_add_text(out, "   ");
    add_word(out, file_own_command() ?: "backtalk");
    buf_add_text(out, " replay");
    add_path(out, file);
    if (target->remote.address) {
        buf_add_text(out, " --connect");
        add_word(out, target->remote.address);
    } else {
        add_program(target, out);
    }
    buf_add_byte(out, '\n');
    free(file);
}

static void add_variables(const struct strings *names, struct buf *out) {
    VEC_EACH (name, names) {
        buf_add_text(out, "Outside its run it also needs --env ");
        text_escape_line(out, view_of_text(*name));
        buf_add_text(out, "=VALUE.\n");
    }
}

void report_text(const struct finding *finding, const struct confirmation *confirmation,
                 const struct report_context *context, struct buf *out) {
    const struct talk *talk = &confirmation->seen.recording.talk;
    json_t *explanation =
        explanation_make((struct explained_case){talk, context->spec, confirmation->needed_fields,
                                                 context->passwords, EXPLANATION_MAX_LINE});
    bug_headline(&confirmation->seen.bug, out);
    buf_printf(out, "\n%s\n", document_text(explanation, "line"));
    needed_settings_describe(&talk->environment.settings, context->target->varies, out);
    buf_printf(out, "\n%s\nFound after ", proofs[confirmation->proof].words);
    quantity_format_duration(out, finding->found.elapsed_ms);
    buf_printf(out, " and %" PRIu64 " cases, as %s.\n\nTo reproduce it:\n", finding->found.execs,
               finding->name);
    add_command(context->target, context->findings, finding->name, out);
    add_variables(&talk->environment.variables, out);
    if (confirmation->debuggable)
        buf_add_text(out, "With --gdb after `replay`, the debugger stops at the fault.\n");
    buf_add_byte(out, '\n');
    explanation_format(explanation, out);
    excerpts_format(json_object_get(finding->facts, EXCERPTS), out);
    json_decref(explanation);
}
