#include "cli/choice.h"

#include "cli/option_table.h"
#include "exec/vet.h"
#include "spec/spec.h"

#include <stdio.h>

/* With nothing else to go by: a greeting, and the answer to a line of nonsense. */
static void add_blind_sample(struct talk *talk, const struct target_info *target) {
    talk_add(talk, STEP_OPEN, 1);
    if (target->harness)
        talk_add(talk, STEP_PASS, 1);
    else
        talk_add_send(talk, 1, view_of_text("word other 123\r\n"));
}

/* Samples are played as they stand, so a port that comes from a reply would be the main one. */
static struct message_list before_named_port(struct message_list path) {
    size_t len = 0;
    while (len < path.len &&
           !(path.items[len]->kind == STEP_OPEN && path.items[len]->reads_replies))
        len++;
    return (struct message_list){path.items, len};
}

static bool vet(struct executor **executor, const struct options *options, const struct spec *spec,
                const struct seeds *seeds, struct buf *why, struct error *err) {
    VEC(struct talk) own = {0};
    VEC(const struct talk *) samples = {0};
    for (size_t i = 0; spec && i < spec_path_count(spec); i++)
        spec_path_to_talk(spec, before_named_port(spec_path(spec, i)), VEC_ADD(&own));
    if (!own.len && !seeds->list.len)
        add_blind_sample(VEC_ADD(&own), executor_target(*executor));
    VEC_EACH (seed, &seeds->list)
        VEC_PUSH(&samples, &seed->talk);
    VEC_EACH (talk, &own)
        VEC_PUSH(&samples, talk);

    struct executor_config config = options_target(options);
    bool ok =
        executor_vet(executor, &config, samples.items, samples.len, seeds->list.len, why, err);
    VEC_EACH (talk, &own)
        talk_free(talk);
    VEC_FREE(&own);
    VEC_FREE(&samples);
    return ok;
}

static void introduce(const struct options *options, const struct target_info *target,
                      const char *why) {
    struct buf where = {0};
    buf_add_text(&where, target->harness ? "a harness" : target->client ? "a client of " : "");
    if (options->connect)
        buf_add_text(&where, "already running");
    else if (!target->harness)
        endpoint_format(&target->listeners[0], &where);
    fprintf(stderr, "Fuzzing %s (%s) with the %s executor%s%s.\n", options_target_name(options),
            buf_text(&where), executor_kind_name(target->kind), *why ? ": " : "", why);
    if (target->client && !options->play_server)
        fputs(
            "It connects there and never listens, so Backtalk plays the server. If it is a server "
            "that needs that service, start the service with --helper.\n",
            stderr);
    buf_free(&where);
}

static bool note_findings(struct options *options, const struct target_info *target,
                          struct error *err) {
    bool ok = true;
    if (options->executor == EXECUTOR_AUTO && !options->connect && target->kind != EXECUTOR_REWIND)
        ok = option_set(option_find("--executor"), executor_kind_name(target->kind), options, err);
    if (ok && target->client && !options->play_server) {
        struct buf port = {0};
        endpoint_format(&target->listeners[0], &port);
        ok = option_set(option_find("--play-server"), NULL, options, err) &&
             option_set(option_find("--port"), buf_text(&port), options, err);
        buf_free(&port);
    }
    return ok;
}

bool choice_settle(struct executor **executor, struct options *options, const struct spec *spec,
                   const struct seeds *seeds, struct error *err) {
    struct buf why = {0};
    bool ok = vet(executor, options, spec, seeds, &why, err);
    if (ok)
        introduce(options, executor_target(*executor), buf_text(&why));
    buf_free(&why);
    return ok && note_findings(options, executor_target(*executor), err);
}

bool choice_make(struct options *options, const struct spec *spec, const struct seeds *seeds,
                 struct error *err) {
    if (options->executor != EXECUTOR_AUTO || options->connect)
        return true;
    struct executor_config config = options_target(options);
    config.breakpoints = BREAKPOINTS_NONE;
    struct executor *executor = executor_start(&config, err);
    struct buf why = {0};
    bool ok = executor && vet(&executor, options, spec, seeds, &why, err) &&
              note_findings(options, executor_target(executor), err);
    if (ok && options->executor != EXECUTOR_AUTO)
        fprintf(stderr, "Using the %s executor: %s.\n",
                executor_kind_name(executor_target(executor)->kind), buf_text(&why));
    buf_free(&why);
    executor_free(executor);
    return ok;
}
