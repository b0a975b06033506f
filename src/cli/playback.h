/* All that it takes to play a file: the options as typed, completed from the run that holds the
 * file and from the file's notes, the description, and an examiner. One serves many files in turn,
 * and keeps the target running between those that agree. */
#pragma once

#include "cli/options.h"
#include "oracle/examine.h"
#include "triage/stored.h"

/* Starts zeroed but for `typed`. */
struct playback {
    const struct options *typed;

    /* Of the file that was loaded last. */
    struct stored_case stored;
    struct options options;
    struct executor_config target;
    struct strings roots;     /* of the target */
    struct strings protocols; /* as for spec_load() */
    struct strings variables;
    struct spec *spec; /* NULL without a description */
    struct examiner examiner;

    char *run;       /* NULL outside a run */
    bool has_chosen; /* an executor for this target */
};

MUST_USE bool playback_load(struct playback *playback, const char *path, struct error *err);
void playback_free(struct playback *playback);

/* The file's conversation, with what the user has typed in place of its own environment. It shares
 * all that it points to. */
struct talk playback_talk(const struct playback *playback);

/* The same for any conversation, given the typed options and those that the run has completed. */
struct environment playback_environment(const struct environment *recorded,
                                        const struct options *typed,
                                        const struct options *completed);

/* Until this is called, `auto` takes the first executor under which the target starts. This chooses
 * as `fuzz` does, with the loaded file as the sample, and tells whether the examiner has changed.
 */
MUST_USE bool playback_choose_executor(struct playback *playback, bool *changed, struct error *err);
