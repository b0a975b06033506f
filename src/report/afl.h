/* The two files that AFL++'s afl-whatsup and afl-plot read. `status` is as from overview_load(). */
#pragma once

#include "store/document.h"

/* fuzzer_stats, for this process. afl-whatsup runs the file as a shell script, so it holds only
 * numbers, and the program's name cut down to harmless characters. */
MUST_USE bool afl_save_stats(const char *dir, const json_t *status, uint64_t unix_s,
                             struct error *err);

/* plot_data. */
MUST_USE bool afl_save_plot(const char *dir, const json_t *status, const json_t *history,
                            struct error *err);
