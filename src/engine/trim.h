/* Shortens a case before it joins the corpus, since a short one is quicker to run and to mutate. */
#pragma once

#include "engine/corpus.h"
#include "engine/runner.h"

/* Takes a recording that was played with runner_free_features(), and its new features. Drops the
 * steps, and the bytes of the changed step, that those do not need. Leaves the shortest form in
 * `recording`, and keeps the request's `changed` right. `scratch` is overwritten. */
MUST_USE bool trim_recording(struct corpus *corpus, struct runner *runner,
                             const struct feature_list *goal, struct recording *recording,
                             struct recording *scratch, struct admission_request *request,
                             struct error *err);
