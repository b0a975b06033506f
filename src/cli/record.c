/* backtalk record: runs a real client against the target, and saves what they say. */
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/outbox.h"
#include "record/relay.h"
#include "spec/dissect.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
    DEFAULT_SEED = 1, /* not 0, which a file does not show and `fuzz` does not adopt */
    DEFAULT_TIME_MS = 60000,
    DEFAULT_TIMEOUT_MS = 10000,
    SHOWN_LINES = 20,
};

struct recording {
    const struct options *options;
    struct executor_config target;
    struct spec *spec;
    struct talk_notes notes;
    struct executor *executor;
    struct client *client;
    struct relay *relay;
    struct map seen;
    size_t conversations, messages;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int signal) {
    (void)signal;
    interrupted = 1;
}

static void warn_of_end(size_t number, const struct talk *talk, enum outcome outcome) {
    if (outcome == OUTCOME_UNREACHABLE)
        text_warn("conversation %zu ends where the client opens a second connection, since the "
                  "server forks for each; start it so that it does not",
                  number);
    else if (outcome != OUTCOME_IDLE && outcome != OUTCOME_EXITED)
        text_warn("conversation %zu crashes or hangs the target; `backtalk replay` shows how",
                  number);
    else if (talk->steps.len > TALK_MAX_STEPS)
        text_warn("conversation %zu was ended at the limit of %d steps", number, TALK_MAX_STEPS);
}

static bool save(void *context, struct talk *talk, enum outcome outcome, struct error *err) {
    struct recording *recording = context;
    size_t messages = 0;
    VEC_EACH (step, &talk->steps)
        messages += step->kind == STEP_SEND;
    if (!messages || !map_add(&recording->seen, talk_hash(talk), 0))
        return true;
    recording->messages += messages;
    warn_of_end(++recording->conversations, talk, outcome);
    talk->environment.seed = recording->target.seed;
    talk->environment.clock_s = recording->target.clock_s;
    if (recording->spec)
        dissect_talk(recording->spec, talk, false);
    char stem[32];
    snprintf(stem, sizeof stem, "recorded-%04zu", recording->conversations);
    return outbox_write_talk(recording->options->out, stem, talk, &recording->notes, err);
}

static bool check_usage(const struct options *options, struct error *err) {
    if (!options->client)
        return error_set(err, ERROR_INPUT, "record needs a client; give --client 'COMMAND'");
    return options->program.len ||
           error_set(err, ERROR_INPUT,
                     "no server to run\nEnd the command with `-- PROGRAM [ARG...]`.");
}

static bool start(struct recording *recording, struct error *err) {
    const struct options *options = recording->options;
    struct executor_config *target = &recording->target;
    *target = options_target(options);
    target->kind = executor_kind_for_replay(target);
    target->seed = options_given(options, "--random-seed") ? target->seed : DEFAULT_SEED;
    target->timeout_ms = target->timeout_ms ? target->timeout_ms : DEFAULT_TIMEOUT_MS;
    if (recording->spec && spec_has_layer(recording->spec))
        return error_set(err, ERROR_INPUT,
                         "a recording holds the bytes on the wire, and this description has a "
                         "layer over them; leave out -p");
    if (!(recording->executor = executor_start(target, err)))
        return false;
    if (executor_target(recording->executor)->harness)
        return error_set(err, ERROR_INPUT, "%s is a harness, which holds its own client",
                         options->program.items[0]);
    return (recording->client = client_new(options->client, target, err)) &&
           (recording->relay =
                relay_new(recording->executor, recording->client,
                          &(struct relay_hooks){save, recording, options->keep_state}, err));
}

static bool run_client(struct recording *recording, struct error *err) {
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART | (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    uint64_t time_ms = recording->options->time_ms ? recording->options->time_ms : DEFAULT_TIME_MS;
    uint64_t start_ms = clock_now_ms();
    int status = 0;
    client_begin(recording->client);
    for (bool ended = false, busy = true; !interrupted && (busy || !ended);) {
        if (clock_now_ms() - start_ms >= time_ms) {
            text_warn("the client was still running, and is stopped; --time gives it longer, and "
                      "with --keep-state the server remembers its earlier connections");
            break;
        }
        ended = client_has_ended(recording->client, &status);
        if (!relay_turn(recording->relay, &busy, err))
            return false;
    }
    if (status)
        text_warn("the client ended with status %d", WEXITSTATUS(status));
    return relay_end_conversation(recording->relay, err);
}

static bool conclude(struct recording *recording, struct error *err) {
    struct buf text = {0};
    text_escape(&text, text_tail(client_output(recording->client), SHOWN_LINES));
    if (text.len)
        fputs("The client printed:\n", stderr);
    for (struct view rest = buf_view(&text), line; text_next_line(&rest, &line);)
        fprintf(stderr, "    %.*s\n", (int)line.len, line.data);
    text.len = 0;
    endpoint_format(&executor_target(recording->executor)->listeners[0], &text);
    if (recording->conversations)
        printf("Wrote %zu conversation%s with %zu message%s to %s\n", recording->conversations,
               recording->conversations == 1 ? "" : "s", recording->messages,
               recording->messages == 1 ? "" : "s", recording->options->out);
    else
        error_set(err, ERROR_MACHINE,
                  "the client sent nothing to the server\nThe server listens at %s. Point the "
                  "client there, at localhost.",
                  buf_text(&text));
    buf_free(&text);
    return recording->conversations > 0;
}

static int run(struct options *options, struct error *err) {
    struct recording recording = {.options = options};
    bool ok = check_usage(options, err) && outbox_open(options, "record", err) &&
              outbox_take_description(options, &recording.spec, &recording.notes, err) &&
              start(&recording, err) && run_client(&recording, err) && conclude(&recording, err);
    relay_free(recording.relay);
    client_free(recording.client);
    if (recording.executor)
        executor_free(recording.executor);
    if (recording.spec)
        spec_free(recording.spec);
    talk_notes_free(&recording.notes);
    map_free(&recording.seen);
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
