/* A campaign as its user sees it, however many jobs it has: the corpus and findings in the run
 * folder, the statistics and the progress. It runs in the main process. */
#pragma once

#include "campaign/backlog.h"
#include "campaign/config.h"
#include "campaign/limits.h"
#include "campaign/origin.h"
#include "triage/triage.h"

struct coordinator;

/* Borrows the config. From here on, Ctrl-C and SIGTERM end the campaign in good order. */
MUST_USE struct coordinator *coordinator_new(const struct campaign_config *config);
void coordinator_free(struct coordinator *coordinator);

/* Reads the saved corpus, replays the saved findings, and joins the shared folder. */
MUST_USE bool coordinator_begin(struct coordinator *coordinator, struct error *err);

/* For the jobs, after coordinator_begin(). */
struct limits *coordinator_limits(const struct coordinator *coordinator);
struct backlog *coordinator_backlog(const struct coordinator *coordinator);

/* Confirming and minimising take seconds. This is called often meanwhile; zeroed, nothing is. */
void coordinator_call_during_triage(struct coordinator *coordinator, struct heartbeat chores);

/* Keeps the file's contents out of all that is saved from now on. */
void coordinator_withhold_file(struct coordinator *coordinator, const char *path);

/* Saves a conversation unless the corpus has it. `added` tells which. */
MUST_USE bool coordinator_add_find(struct coordinator *coordinator, struct talk *talk,
                                   enum talk_origin origin, bool *added, struct error *err);

/* As triage_add() and triage_tend(). Both tell the user the news. */
MUST_USE bool coordinator_add_suspect(struct coordinator *coordinator, const struct oracle *oracle,
                                      struct talk *talk, const struct result *result,
                                      struct error *err);
MUST_USE bool coordinator_tend(struct coordinator *coordinator, struct error *err);

/* Gives a conversation that --sync has brought and the corpus lacked, for the caller to have played
 * and to free. The talk is left empty if there is none. */
MUST_USE bool coordinator_next_synced(struct coordinator *coordinator, struct talk *talk,
                                      struct error *err);

/* Takes over the statistics of all jobs since this start, and saves and shows them if that is due.
 * A failure to save them shows in coordinator_tend() or at the end. */
void coordinator_take_stats(struct coordinator *coordinator, json_t *stats);
bool coordinator_stats_due(const struct coordinator *coordinator);

/* Prints a line without garbling the live status. */
PRINTF(2, 3) void coordinator_say(struct coordinator *coordinator, const char *format, ...);

/* Once the jobs have ended: does the triage that was put off, saves all, and prints the summary.
 * The result is that of campaign_run(). */
MUST_USE bool coordinator_finish(struct coordinator *coordinator, bool *found, struct error *err);

/* In its place, after a failure: saves what it can. */
void coordinator_salvage(struct coordinator *coordinator);
