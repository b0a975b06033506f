/* A campaign is one start of `backtalk fuzz`: all that happens around the engine.
 *
 *   inputs       what the user gave: the description, seeds, dictionaries and a custom mutator
 *   backlog      the saved corpus and the seeds, which wait to be played
 *   job          a target, an engine, and the loop that loads and fuzzes
 *   limits       --time and --execs, which all jobs share
 *   coordinator  the only writer of the run folder: corpus, findings, statistics and progress
 *   pool         for -j: a process for each job, and the packets that pass between them
 *
 * A job reports to a `struct job_host`. A single job runs in this process, and its host calls the
 * coordinator. Under -j the host is forked_job.c, which sends the same calls to the pool. */
#pragma once

#include "campaign/config.h"

/* Fuzzes until a limit is reached or the user interrupts, and prints the summary. It takes over the
 * executor, which has started config->target and is at depth 0.
 *
 * `found` tells whether the run has a confirmed finding that is not a known one. Without one, a
 * campaign fails if it cannot vouch for that: when no case ran, or when an earlier finding may or
 * may not be fixed. */
MUST_USE bool campaign_run(const struct campaign_config *config, struct executor *executor,
                           bool *found, struct error *err);
