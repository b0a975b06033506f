#include "record/recorder.h"

#include "base/clock.h"
#include "base/text.h"

#include <limits.h>
#include <sys/wait.h>

static bool keep(void *context, struct talk *talk, enum outcome outcome, struct error *err) {
    (void)err;
    struct recorder *recorder = context;
    if (talk_message_count(talk) && map_add(&recorder->seen, talk_hash(talk), 0))
        VEC_PUSH(&recorder->conversations, {talk_copy(talk), outcome});
    return true;
}

bool recorder_start(struct recorder *recorder, const struct recorder_config *config,
                    const struct executor_config *target, struct error *err) {
    if (!(recorder->executor = executor_start(target, err)))
        return false;
    if (executor_target(recorder->executor)->harness)
        return error_set(err, ERROR_INPUT, "%s is a harness, which holds its own client",
                         target->argv[0]);
    enum transport transport = executor_target(recorder->executor)->listeners[0].transport;
    if (transport > TRANSPORT_UNIX)
        return error_set(err, ERROR_INPUT,
                         "record relays TCP, UDP and Unix sockets, and not %s\nWrite the messages "
                         "into a .talk file.",
                         transport_name(transport));
    executor_ignore(recorder->executor, UINT_MAX); /* so that the client gets as far as it can */
    const struct relay_hooks hooks = {keep, recorder, config->keeps_state};
    return (recorder->client = client_new(config->client_command, target, err)) &&
           (recorder->relay = relay_new(recorder->executor, recorder->client, &hooks, err));
}

bool recorder_run(struct recorder *recorder, const struct recorder_config *config,
                  struct error *err) {
    uint64_t start_ms = clock_now_ms();
    int status = 0;
    client_begin(recorder->client);
    for (bool ended = false, busy = true; !config->is_interrupted() && (busy || !ended);) {
        if (clock_now_ms() - start_ms >= config->time_ms) {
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

void recorder_free(struct recorder *recorder) {
    relay_free(recorder->relay);
    client_free(recorder->client);
    executor_free(recorder->executor);
    VEC_EACH (recorded, &recorder->conversations)
        talk_free(&recorded->talk);
    VEC_FREE(&recorder->conversations);
    map_free(&recorder->seen);
    *recorder = (struct recorder){0};
}
