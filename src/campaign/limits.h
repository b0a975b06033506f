/* When fuzzing ends. The limits are in memory that forked jobs share, and any of them may call any
 * function. Times are by clock_now_ms().
 *
 * --time is a promise about the whole command, which ends at most five seconds later:
 *
 *   begun        start                          end        cut-off
 *     | start-up   | loading and fuzzing          | winding up |
 *
 * From start to end is --time, if start-up is quick. A longer start-up comes out of that, until
 * only a minimum is left. Only then does the command take longer than promised. */
#pragma once

#include "base/error.h"

#define LIMITS_NEVER UINT64_MAX

struct limits;

/* `time_ms` and `execs` are 0 for no limit. */
MUST_USE struct limits *limits_new(uint64_t begun_ms, uint64_t time_ms, uint64_t execs,
                                   uint32_t jobs, struct error *err);
void limits_free(struct limits *limits);

/* A job is ready to run cases. The first call counts. */
void limits_start(struct limits *limits, uint64_t now_ms);

/* Ends fuzzing for all jobs, and stops the clock. The first call counts. */
void limits_stop(struct limits *limits, uint64_t now_ms);

/* Whether the jobs must stop. While no case has run, they may go on until the cut-off. */
bool limits_reached(const struct limits *limits, uint64_t now_ms);

/* The moments above, or LIMITS_NEVER without --time. Before the start, as if that were now. */
uint64_t limits_end_ms(const struct limits *limits, uint64_t now_ms);
uint64_t limits_cut_off_ms(const struct limits *limits, uint64_t now_ms);

/* Before the start: by when triage should be done, however long the rest of start-up takes. */
uint64_t limits_triage_deadline_ms(const struct limits *limits, uint64_t now_ms);

/* Both are 0 before the start. */
uint64_t limits_start_up_ms(const struct limits *limits);
uint64_t limits_elapsed_ms(const struct limits *limits, uint64_t now_ms);

/* Whether start-up took so long that the minimum of fuzzing makes the command late. */
bool limits_overrun(const struct limits *limits);

/* A job claims cases before it runs them, so that the total of --execs comes out exact. Returns how
 * many it may run: up to `wanted`, and 0 if other jobs hold all that are left. */
uint64_t limits_claim(struct limits *limits, uint32_t job, uint64_t wanted);

/* Counts the cases that the job ran, and gives back the rest of its claim. */
void limits_settle(struct limits *limits, uint32_t job, uint64_t ran);

/* The cases that have been counted, of all jobs and of one. */
uint64_t limits_execs(const struct limits *limits);
uint64_t limits_job_execs(const struct limits *limits, uint32_t job);
