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

static bool vet(struct worker *worker, const struct options *options,
                const struct fuzz_inputs *inputs, struct buf *why, struct error *err) {
    VEC(struct talk) own = {0};
    VEC(const struct talk *) samples = {0};
    for (size_t i = 0; inputs->spec && i < spec_path_count(inputs->spec); i++)
        spec_path_to_talk(inputs->spec, spec_path(inputs->spec, i), VEC_ADD(&own));
    if (!own.len && !inputs->seeds.list.len)
        add_blind_sample(VEC_ADD(&own), executor_target(worker->executor));
    VEC_EACH (seed, &inputs->seeds.list)
        VEC_PUSH(&samples, &seed->talk);
    VEC_EACH (talk, &own)
        VEC_PUSH(&samples, talk);

    struct executor_config config = options_target(options);
    bool ok = executor_vet(&worker->executor, &config, samples.items, samples.len, why, err);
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
    if (!target->harness)
        endpoint_format(&target->listeners[0], &where);
    fprintf(stderr, "Fuzzing %s (%s) with the %s executor%s%s.\n", options->program.items[0],
            buf_text(&where), executor_kind_name(target->kind), *why ? ": " : "", why);
    if (target->coverage == COVERAGE_NONE)
        fputs("warning: the target gives no coverage, so only its replies guide the run.\n",
              stderr);
    buf_free(&where);
}

static bool note_findings(struct options *options, const struct target_info *target,
                          struct error *err) {
    bool ok = true;
    if (options->executor == EXECUTOR_AUTO && target->kind != EXECUTOR_REWIND)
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

bool choice_settle(struct worker *worker, struct options *options, const struct fuzz_inputs *inputs,
                   struct error *err) {
    struct buf why = {0};
    bool ok = vet(worker, options, inputs, &why, err);
    if (ok)
        introduce(options, executor_target(worker->executor), buf_text(&why));
    buf_free(&why);
    return ok && note_findings(options, executor_target(worker->executor), err);
}
