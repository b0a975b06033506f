/* Settles which executor a run uses, and tells the user. */
#pragma once

#include "cli/options.h"
#include "spec/spec.h"
#include "talk/seeds.h"

/* Vets the  executor on the seeds and the description's paths, and may replace it. What is
 * found out goes into the options, so that other workers, triage and replay need not find it out
 * again. */
MUST_USE bool choice_settle(struct executor **executor, struct options *options,
                            const struct spec *spec, const struct seeds *seeds, struct error *err);

/* The same for a command that has not started the target. It speaks only if the choice is not
 * `rewind`. `spec` may be NULL. */
MUST_USE bool choice_make(struct options *options, const struct spec *spec,
                          const struct seeds *seeds, struct error *err);
