/* history.json: a run's figures over time. Samples grow further apart as the run grows older, so a
 * week takes some hundreds. */
#pragma once

#include "store/document.h"

/* The array of samples, oldest first. Empty if the file is missing or cannot be read. */
MUST_USE json_t *history_load(const char *dir);
MUST_USE bool history_save(const char *dir, json_t *history, struct error *err);

bool history_is_due(const json_t *history, double elapsed_s);

/* Takes a sample of the members of stats.json, unless no case has run since the last: while a
 * resumed run loads its corpus, its coverage is only a part of what it has. */
void history_add(json_t *history, const json_t *status);

/* The first sample that has the seeds' coverage, or else the only one, or NULL. */
const json_t *history_start(const json_t *history);

/* The last sample taken by then, or NULL. */
const json_t *history_at(const json_t *history, double elapsed_s);
