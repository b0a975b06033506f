#include "campaign/campaign.h"

#include "campaign/job.h"
#include "campaign/pool.h"

/* The host of a job that runs in the coordinator's own process. */

static bool save_find(void *owner, struct talk *talk, enum talk_origin origin, struct error *err) {
    return coordinator_add_find(owner, talk, origin, &(bool){false}, err);
}

static bool triage_suspect(void *owner, const struct oracle *oracle, struct talk *talk,
                           const struct result *result, struct error *err) {
    return coordinator_add_suspect(owner, oracle, talk, result, err);
}

static bool withhold_file(void *owner, const char *path, struct error *err) {
    (void)err;
    coordinator_withhold_file(owner, path);
    return true;
}

static bool take_synced(void *owner, struct talk *talk, enum arrival *arrival, struct error *err) {
    *arrival = ARRIVAL_SHARED;
    return coordinator_next_synced(owner, talk, err);
}

static bool tend_triage(void *owner, struct error *err) {
    return coordinator_tend(owner, err);
}

static void take_stats(void *owner, json_t *stats) {
    coordinator_take_stats(owner, stats);
}

static bool run_single_job(struct coordinator *coordinator, struct job_config job,
                           struct executor *executor, struct error *err) {
    job.host = (struct job_host){
        .owner = coordinator,
        .found = save_find,
        .suspected = triage_suspect,
        .read_private_file = withhold_file,
        .next_shared = take_synced,
        .between_visits = tend_triage,
        .report = take_stats,
    };
    return job_run(&job, executor, err);
}

static void withhold_files_read_so_far(struct run *run, const struct executor *executor) {
    struct strings paths = {0};
    executor_private_files(executor, &paths);
    run_withhold_files(run, &paths);
    strings_free(&paths);
}

bool campaign_run(const struct campaign_config *config, struct executor *executor, bool *found,
                  struct error *err) {
    withhold_files_read_so_far(config->run, executor);
    struct coordinator *coordinator = coordinator_new(config);
    if (!coordinator_begin(coordinator, err)) {
        executor_free(executor);
        coordinator_free(coordinator);
        return false;
    }

    struct job_config job = {
        .campaign = config,
        .limits = coordinator_limits(coordinator),
        .backlog = coordinator_backlog(coordinator),
        .salt = document_count(run_earlier_stats(config->run), "execs"),
    };
    bool ok = false;
    if (config->jobs == 1) {
        ok = run_single_job(coordinator, job, executor, err);
    } else {
        executor_free(executor); /* each job starts a target of its own */
        ok = pool_run(coordinator, job, err);
    }

    if (ok)
        ok = coordinator_finish(coordinator, found, err);
    else
        coordinator_salvage(coordinator);
    coordinator_free(coordinator);
    return ok;
}
