#include "base/folder.h"
#include "campaign/dry_run.h"
#include "cli/choice.h"
#include "cli/jobs.h"
#include "cli/remember.h"
#include "cli/worker.h"
#include "exec/layered.h"

#include <stdio.h>

/* A run whose only worker is in this process. */
struct solo {
    struct campaign *campaign;
    struct worker *worker;
};

static bool on_found(void *owner, struct talk *talk, struct error *err) {
    const struct solo *solo = owner;
    return campaign_found(solo->campaign, talk, NULL, err);
}

static bool on_crashed(void *owner, const struct oracle *oracle, struct talk *talk,
                       const struct result *result, struct error *err) {
    const struct solo *solo = owner;
    return campaign_crashed(solo->campaign, oracle, talk, result, err);
}

/* A failure to save the statistics shows when they are saved at the end. */
static bool goes_on(void *owner) {
    const struct solo *solo = owner;
    if (campaign_stats_due(solo->campaign))
        (void)!campaign_publish(solo->campaign, worker_stats(solo->worker), false,
                                &(struct error){0});
    return !campaign_must_stop(solo->campaign);
}

static bool load_saved(struct campaign *campaign, struct worker *worker, struct error *err) {
    struct run_entry entry = {0};
    while (campaign_next_saved(campaign, &entry)) {
        enum arrival arrival = entry.found.execs ? ARRIVAL_SAVED : ARRIVAL_SAVED_SEED;
        bool added =
            campaign_interrupted() || engine_add(worker->engine, &entry.talk, arrival, err);
        talk_free(&entry.talk);
        if (!added)
            return false;
    }
    return true;
}

static bool take_synced(struct campaign *campaign, struct worker *worker, struct error *err) {
    bool going = true;
    for (bool more = true; going && more && !campaign_is_over(campaign);) {
        struct talk talk;
        going = campaign_next_synced(campaign, &talk, err);
        more = talk.steps.len > 0;
        going = going && (!more || engine_add(worker->engine, &talk, ARRIVAL_SHARED, err));
        talk_free(&talk);
    }
    return going;
}

static bool fuzz_alone(struct campaign *campaign, struct worker *worker,
                       const struct fuzz_inputs *inputs, struct error *err) {
    struct solo solo = {campaign, worker};
    worker_begin(worker, campaign->options, inputs,
                 (struct engine_hooks){on_found, on_crashed, goes_on, &solo},
                 campaign->before.execs);
    if (!load_saved(campaign, worker, err) || !worker_seed(worker, campaign->options, inputs, err))
        return false;
    bool going = take_synced(campaign, worker, err);
    while (going && !campaign_is_over(campaign)) {
        /* What this turn finds was found by fuzzing, even in the first. */
        uint64_t left = campaign_execs_left(campaign);
        campaign->execs++;
        going = engine_turn(worker->engine, left, err);
        campaign->execs = engine_counts(worker->engine).execs;
        if (going && engine_between_visits(worker->engine))
            going = take_synced(campaign, worker, err) && campaign_tend(campaign, err);
    }
    json_t *stats = worker_stats(worker);
    struct error later = {0};
    going = campaign_wind_up(campaign, going ? err : &later) && going;
    return campaign_publish(campaign, stats, going, going ? err : &later) && going;
}

static bool fuzz(struct campaign *campaign, struct worker *worker, const struct fuzz_inputs *inputs,
                 struct error *err) {
    if (campaign->options->jobs <= 1)
        return fuzz_alone(campaign, worker, inputs, err);
    worker_free(worker);
    return jobs_run(campaign, inputs, err);
}

static bool start(struct campaign *campaign, struct worker *worker, struct fuzz_inputs *inputs,
                  struct options *options, struct error *err) {
    if (!fuzz_inputs_load(inputs, options, err))
        return false;
    campaign->oracles = inputs->oracles;
    if (!run_earlier_entries(campaign->run))
        fuzz_inputs_adopt_world(inputs, options);
    campaign->target = options_target(options);
    struct executor_config target = campaign->target;
    target.remote.keep_in = campaign->last_cases = path_join(run_dir(campaign->run), "last-cases");
    worker->executor = executor_start(&target, err);
    if (!worker->executor)
        return false;
    (void)!oracles_arm(inputs->oracles, worker->executor).bits;
    if (!fuzz_inputs_guess(inputs, options, worker->executor, err) ||
        !choice_settle(&worker->executor, options, inputs->spec, &inputs->seeds, err))
        return false;
    worker->executor = executor_with_layer(worker->executor, inputs->spec);
    (void)!oracles_arm(inputs->oracles, worker->executor).bits;
    return dry_run_warn(worker->executor, inputs->spec, &inputs->seeds, err) &&
           remember_save(campaign->run, options, err) &&
           campaign_begin(campaign, inputs->spec, err);
}

static int run_fuzz(struct options *options, struct error *err) {
    struct campaign campaign = {.options = options, .run = remember_open_run(options, err)};
    if (!campaign.run)
        return (int)err->kind;
    struct fuzz_inputs inputs = {0};
    struct worker worker = {0};
    bool found = start(&campaign, &worker, &inputs, options, err) &&
                 fuzz(&campaign, &worker, &inputs, err) &&
                 triage_found_new(triage_counts(campaign.triage));
    worker_free(&worker);
    campaign_free(&campaign);
    fuzz_inputs_free(&inputs);
    return found ? STATUS_FOUND : STATUS_CLEAN;
}

const struct command command_fuzz = {
    .name = "fuzz",
    .usage = "[OPTION...] -- PROGRAM [ARG...]",
    .summary = "Fuzz a server, or resume a run",
    .examples = "  backtalk fuzz --time 10m -- ./server --port 2121\n"
                "  backtalk fuzz -p ftp --set user=me --set password=secret -- ./ftpd -n\n"
                "  backtalk fuzz -o backtalk-out       # resume, with the program remembered\n",
    .bit = FOR_FUZZ,
    .takes_program = true,
    .run = run_fuzz,
};
