/* One job of a campaign: a target of its own, an engine, and the loop that drives them. */
#pragma once

#include "campaign/backlog.h"
#include "campaign/config.h"
#include "campaign/limits.h"
#include "campaign/origin.h"

/* Where a job's results go. Conversations last for the call only. A function that returns false has
 * filled err, and the job ends with that. */
struct job_host {
    void *owner;

    /* A conversation has reached something new. */
    bool (*found)(void *owner, struct talk *talk, enum talk_origin origin, struct error *err);

    bool (*suspected)(void *owner, const struct oracle *oracle, struct talk *talk,
                      const struct result *result, struct error *err);

    /* The target has opened a file that other users cannot read. This comes before any
     * conversation or statistics that could hold the file's contents. */
    bool (*read_private_file)(void *owner, const char *path, struct error *err);

    /* Gives a conversation from another job or machine, for the job to play and free. It leaves the
     * talk empty if there is none. */
    bool (*next_shared)(void *owner, struct talk *talk, enum arrival *arrival, struct error *err);

    /* Optional. Called when a pause costs the engine least. */
    bool (*between_visits)(void *owner, struct error *err);

    /* Takes over the job's statistics, once a second and at the end. */
    void (*report)(void *owner, json_t *stats);
};

struct job_config {
    const struct campaign_config *campaign;
    struct limits *limits;
    struct backlog *backlog;
    uint32_t index; /* from 0 */
    uint64_t salt;  /* jobs with different salts make different cases from one random seed */
    struct job_host host;
};

/* Loads and fuzzes until the limits are reached or the user interrupts. Takes over the executor. */
MUST_USE bool job_run(const struct job_config *config, struct executor *executor,
                      struct error *err);
