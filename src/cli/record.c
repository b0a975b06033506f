/* backtalk record: runs a real client against the target, and saves what they say. */
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/choice.h"
#include "cli/outbox.h"
#include "record/relay.h"
#include "spec/dissect.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
    DEFAULT_SEED = 1, /* not 0, which a file does not show and `fuzz` does not adopt */
    DEFAULT_TIME_MS = 60000,
    DEFAULT_TIMEOUT_MS = 10000,
    SHOWN_LINES = 20,
};

struct recorder {
    const struct options *options;
    struct executor_config target;
    struct spec *spec;
    struct talk_notes notes;
    struct executor *executor;
    struct client *client;
    struct relay *relay;
    struct map seen;
    VEC(struct recorded {
        struct talk talk;
        enum outcome outcome;
    }) conversations;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int signal) {
    (void)signal;
    interrupted = 1;
}

static void warn_of_end(size_t number, const struct talk *talk, enum outcome outcome) {
    if (outcome == OUTCOME_UNREACHABLE)
        text_warn("conversation %zu ends where the client opens a second connection, since the "
                  "server forks for each; leave out --executor, or give it `socket`",
                  number);
    else if (outcome != OUTCOME_IDLE && outcome != OUTCOME_EXITED)
        text_warn("conversation %zu crashes or hangs the target; `backtalk replay` shows how",
                  number);
    else if (talk->steps.len > TALK_MAX_STEPS)
        text_warn("conversation %zu was ended at the limit of %d steps", number, TALK_MAX_STEPS);
}

static bool keep(void *context, struct talk *talk, enum outcome outcome, struct error *err) {
    (void)err;
    struct recorder *recorder = context;
    if (talk_message_count(talk) && map_add(&recorder->seen, talk_hash(talk), 0))
        VEC_PUSH(&recorder->conversations, {talk_copy(talk), outcome});
    return true;
}

static bool save_all(struct recorder *recorder, struct error *err) {
    size_t messages = 0, count = 0;
    VEC_EACH (recorded, &recorder->conversations) {
        struct talk *talk = &recorded->talk;
        messages += talk_message_count(talk);
        warn_of_end(++count, talk, recorded->outcome);
        talk->environment.seed = recorder->target.seed;
        talk->environment.clock_s = recorder->target.clock_s;
        if (recorder->spec)
            dissect_talk(recorder->spec, talk, false);
        char stem[32];
        snprintf(stem, sizeof stem, "recorded-%04zu", count);
        if (!outbox_write_talk(recorder->options->out, stem, talk, &recorder->notes, err))
            return false;
    }
    printf("Wrote %zu conversation%s with %zu message%s to %s\n", count, count == 1 ? "" : "s",
           messages, messages == 1 ? "" : "s", recorder->options->out);
    return true;
}

static bool check_usage(const struct options *options, struct error *err) {
    if (!options->client)
        return error_set(err, ERROR_INPUT, "record needs a client; give --client 'COMMAND'");
    return options->program.len ||
           error_set(err, ERROR_INPUT,
                     "no server to run\nEnd the command with `-- PROGRAM [ARG...]`.");
}

static bool configure(struct recorder *recorder, struct error *err) {
    const struct options *options = recorder->options;
    struct executor_config *target = &recorder->target;
    *target = options_target(options);
    target->avoids_rewinding = true;
    target->seed = options_given(options, "--random-seed") ? target->seed : DEFAULT_SEED;
    target->timeout_ms = target->timeout_ms ? target->timeout_ms : DEFAULT_TIMEOUT_MS;
    return !recorder->spec || !spec_has_layer(recorder->spec) ||
           error_set(err, ERROR_INPUT,
                     "a recording holds the bytes on the wire, and this description has a "
                     "layer over them; leave out -p");
}

/* Leaves the recorder as it was before start(). */
static void stop(struct recorder *recorder) {
    relay_free(recorder->relay);
    client_free(recorder->client);
    executor_free(recorder->executor);
    recorder->relay = NULL;
    recorder->client = NULL;
    recorder->executor = NULL;
    VEC_EACH (recorded, &recorder->conversations)
        talk_free(&recorded->talk);
    VEC_FREE(&recorder->conversations);
    map_free(&recorder->seen);
}

static bool start(struct recorder *recorder, const struct executor_config *target,
                  struct error *err) {
    const struct options *options = recorder->options;
    if (!(recorder->executor = executor_start(target, err)))
        return false;
    if (executor_target(recorder->executor)->harness)
        return error_set(err, ERROR_INPUT, "%s is a harness, which holds its own client",
                         options->program.items[0]);
    executor_ignore(recorder->executor, UINT_MAX); /* so that the client gets as far as it can */
    const struct relay_hooks hooks = {keep, recorder, options->keep_state};
    return (recorder->client = client_new(options->client, target, err)) &&
           (recorder->relay = relay_new(recorder->executor, recorder->client, &hooks, err));
}

static bool run_client(struct recorder *recorder, struct error *err) {
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART | (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    uint64_t time_ms = recorder->options->time_ms ? recorder->options->time_ms : DEFAULT_TIME_MS;
    uint64_t start_ms = clock_now_ms();
    int status = 0;
    client_begin(recorder->client);
    for (bool ended = false, busy = true; !interrupted && (busy || !ended);) {
        if (clock_now_ms() - start_ms >= time_ms) {
            text_warn("the client was still running, and is stopped; --time gives it longer, and "
                      "with --keep-state the server remembers its earlier connections");
            break;
        }
        ended = client_has_ended(recorder->client, &status);
        if (!relay_turn(recorder->relay, &busy, err))
            return false;
    }
    if (status)
        text_warn("the client ended with status %d", WEXITSTATUS(status));
    return relay_end_conversation(recorder->relay, err);
}

/* The executor is chosen as for `fuzz`: first on what little is known, and then on what the client
 * has said. If that calls for another, the client runs again. */
static bool record(struct recorder *recorder, struct error *err) {
    struct executor_config target = recorder->target;
    bool slower;
    if (!choice_make(&target, &(struct sample_sources){.spec = recorder->spec}, &slower, err) ||
        !start(recorder, &target, err) || !run_client(recorder, err))
        return false;
    if (slower || interrupted || !recorder->conversations.len)
        return true;

    VEC(const struct talk *) talks = {0};
    VEC_EACH (recorded, &recorder->conversations)
        VEC_PUSH(&talks, &recorded->talk);
    target = recorder->target;
    bool ok = choice_make(&target, &(struct sample_sources){talks.items, talks.len}, &slower, err);
    VEC_FREE(&talks);
    if (!ok || !slower ||
        executor_can_stand_in(executor_target(recorder->executor), executor_kind_name(target.kind)))
        return ok;
    fputs("Running the client again, under that executor.\n", stderr);
    stop(recorder);
    return start(recorder, &target, err) && run_client(recorder, err);
}

static bool conclude(struct recorder *recorder, struct error *err) {
    struct buf text = {0};
    text_escape(&text, text_tail(client_output(recorder->client), SHOWN_LINES));
    if (text.len)
        fputs("The client printed:\n", stderr);
    for (struct view rest = buf_view(&text), line; text_next_line(&rest, &line);)
        fprintf(stderr, "    %.*s\n", (int)line.len, line.data);
    text.len = 0;
    endpoint_format(&executor_target(recorder->executor)->listeners[0], &text);
    if (!recorder->conversations.len)
        error_set(err, ERROR_MACHINE,
                  "the client sent nothing to the server\nThe server listens at %s. Point the "
                  "client there, at localhost.",
                  buf_text(&text));
    buf_free(&text);
    return recorder->conversations.len && save_all(recorder, err);
}

static int run(struct options *options, struct error *err) {
    struct recorder recorder = {.options = options};
    bool ok = check_usage(options, err) && outbox_open(options, "record", err) &&
              outbox_take_description(options, &recorder.spec, &recorder.notes, err) &&
              configure(&recorder, err) && record(&recorder, err) && conclude(&recorder, err);
    stop(&recorder);
    if (recorder.spec)
        spec_free(recorder.spec);
    talk_notes_free(&recorder.notes);

    return ok ? STATUS_CLEAN : (int)err->kind;
}

const struct command command_record = {
    .name = "record",
    .usage = "--client 'COMMAND' -o DIR [OPTION...] -- PROGRAM [ARG...]",
    .summary = "Run a real client against a server, and save their conversations",
    .examples = "  backtalk record --client 'curl ftp://localhost:2121/' -o seeds -- ./ftpd -n\n"
                "  backtalk record --client 'make client-tests' --time 5m -o seeds -- ./server\n",
    .bit = FOR_RECORD,
    .takes_program = true,
    .run = run,
};
