/* Shortens a case before it joins the corpus. */
#pragma once

#include "engine/corpus.h"
#include "engine/runner.h"

/* Takes a case that was played with runner_cheap_feature_flags(), and drops the steps and the bytes
 * of the changed step that are not needed for what it newly shows. Leaves in `take` the shortest
 * form, as played, and keeps the request's step numbers right. `scratch` is overwritten. */
MUST_USE bool trim_recording(struct corpus *corpus, struct runner *runner,
                             struct recording *recording, struct recording *scratch,
                             struct admission_request *request, struct error *err);
