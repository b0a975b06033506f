/* The conversations that a campaign has yet to play: the saved corpus, and then the seeds.
 *
 * Each job starts by playing them in order. When --time cuts that short, it takes the rest in
 * between fuzzing. What is left at the end is not lost: the corpus is in the run folder anyway, and
 * the seeds are kept there for the next start, which plays them before any others.
 *
 * A forked job has its own place in the backlog, but all share what has been played. */
#pragma once

#include "base/rng.h"
#include "engine/engine.h"

#define BACKLOG_FILE "unplayed-seeds"

struct backlog;

struct backlog_item {
    struct talk talk; /* without replies */
    enum arrival arrival;
};

MUST_USE struct backlog *backlog_new(void);
void backlog_free(struct backlog *backlog);

/* Fill it in this order. Conversations are copied, and a seed that is there already is left out. */
void backlog_add_saved(struct backlog *backlog, const struct talk *talk, enum arrival arrival);
void backlog_load_seeds(struct backlog *backlog, const char *run_dir);
void backlog_add_seed(struct backlog *backlog, const struct talk *talk);
MUST_USE bool backlog_share(struct backlog *backlog, struct error *err);

/* The next in order, whether or not another job has played it. NULL at the end. */
const struct backlog_item *backlog_next(struct backlog *backlog);

/* One of those that backlog_next() did not get to, or NULL. Seeds alternate with the corpus, and go
 * to one job each, which passes on what they add. The corpus comes in random order, so that a row
 * of short starts does not always leave out the same part. */
const struct backlog_item *backlog_next_leftover(struct backlog *backlog, struct rng *rng);

/* Whether this job has yet to get to the end. */
bool backlog_has_leftovers(const struct backlog *backlog);

void backlog_mark_played(struct backlog *backlog, const struct backlog_item *item);

struct backlog_counts {
    size_t saved, unplayed_saved;
    size_t seeds, unplayed_seeds;
};

struct backlog_counts backlog_counts(const struct backlog *backlog);

/* Writes the seeds that no job has played to BACKLOG_FILE, or removes that if there are none. */
MUST_USE bool backlog_save_seeds(const struct backlog *backlog, const char *run_dir,
                                 struct error *err);
