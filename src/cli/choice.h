/* Has the executor chosen for a command, and tells the user of the choice. */
#pragma once

#include "cli/options.h"
#include "exec/choose.h"
#include "spec/spec.h"
#include "talk/seeds.h"

/* For `fuzz`, which has started the target already. The executor may be replaced. What is found out
 * goes into the options, so that the run remembers it. `spec` may be NULL. */
MUST_USE bool choice_settle(struct executor **executor, struct options *options,
                            const struct spec *spec, const struct seeds *seeds, struct error *err);

/* For the other commands. It writes the choice into the config, and speaks only if that is not
 * `rewind`. `slower`, unless NULL, tells whether it spoke. */
MUST_USE bool choice_make(struct executor_config *config, const struct sample_sources *sources,
                          bool *slower, struct error *err);

/* The same, with the seeds and the description's paths as samples. */
MUST_USE bool choice_make_by_seeds(struct executor_config *config, const struct spec *spec,
                                   const struct seed *seeds, size_t count, struct error *err);
