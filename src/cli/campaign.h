/* A run as its user sees it, however many workers it has: the folder, the findings, the statistics,
 * the progress, and when to stop. */
#pragma once

#include "cli/options.h"
#include "cli/progress.h"
#include "engine/config.h"
#include "store/courier.h"
#include "triage/triage.h"

/* Starts zeroed but for the first two members. It owns the run. */
struct campaign {
    const struct options *options;
    struct run *run;

    struct executor_config target;
    struct oracle_set oracles;
    struct progress *progress;
    char *last_cases; /* where --connect keeps what led up to an outage */
    struct triage *triage;
    struct courier *courier;    /* NULL without --sync */
    json_t *figures;            /* the workers', as last published */
    struct map saved;           /* the conversations of the corpus, by hash */
    struct heartbeat meanwhile; /* optional; the caller's chores while triage has the thread */
    uint64_t start_ms;
    uint64_t end_ms; /* of fuzzing, or 0 */
    uint64_t execs;  /* since this start; the caller keeps it current */
    struct moment before;
    struct moment last_find;
    uint64_t published_ms;
    size_t first_new_findings; /* as of the start */
};

/* From here on, a first Ctrl-C or SIGTERM ends the run in good order. */
MUST_USE bool campaign_begin(struct campaign *campaign, const struct spec *spec, struct error *err);
void campaign_free(struct campaign *campaign);

/* As run_next_entry(). */
MUST_USE bool campaign_next_saved(struct campaign *campaign, struct run_entry *entry);

/* Gives a conversation that --sync has brought and the corpus lacked, for the caller to run and
 * free. The talk is left empty if there is none. */
MUST_USE bool campaign_next_synced(struct campaign *campaign, struct talk *talk, struct error *err);

/* Saves a conversation. `fresh`, unless NULL, tells whether the corpus lacked it. */
MUST_USE bool campaign_found(struct campaign *campaign, struct talk *talk, bool *fresh,
                             struct error *err);
MUST_USE bool campaign_crashed(struct campaign *campaign, const struct oracle *oracle,
                               struct talk *talk, const struct result *result, struct error *err);

/* As triage_tend(). */
MUST_USE bool campaign_tend(struct campaign *campaign, struct error *err);

/* Fuzzing has ended, so the time from here on is not the run's. */
void campaign_stop_clock(struct campaign *campaign);

/* Stops the clock, and does the triage that was put off. */
MUST_USE bool campaign_wind_up(struct campaign *campaign, struct error *err);

/* Prints a line of news without garbling the live status. */
PRINTF(2, 3) void campaign_say(struct campaign *campaign, const char *format, ...);

bool campaign_interrupted(void);
bool campaign_is_over(const struct campaign *campaign);
/* The same for any reason but --execs. */
bool campaign_must_stop(const struct campaign *campaign);
uint64_t campaign_execs_left(const struct campaign *campaign);
bool campaign_stats_due(const struct campaign *campaign);

/* Completes the workers' figures, saves them and shows the progress. Consumes them. The last call
 * prints the summary instead. */
MUST_USE bool campaign_publish(struct campaign *campaign, json_t *stats, bool last,
                               struct error *err);
