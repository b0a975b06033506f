/* All that it takes to play a file: the options as typed, completed from the run that holds the
 * file and from the file's notes, the description, and a player. One serves many files in turn, and
 * keeps the target running between those that agree. */
#pragma once

#include "cli/options.h"
#include "play/player.h"
#include "talk/format.h"

/* Starts zeroed but for `typed`. */
struct stage {
    const struct options *typed;

    /* Of the file that was loaded last. */
    struct talk recorded;
    struct talk_notes notes;
    struct options options;
    struct strings protocols; /* as for spec_load() */
    struct strings variables;
    struct spec *spec; /* NULL without a description */
    struct player *player;

    char *run; /* NULL outside a run */
    struct symbolizer *symbolizer;
};

MUST_USE bool stage_load(struct stage *stage, const char *path, struct error *err);
void stage_free(struct stage *stage);

/* For a file that did not play as recorded. If `auto` finds that the target needs another executor,
 * replaces the player and returns true. */
bool stage_reconsider(struct stage *stage);

/* The recorded conversation with a typed seed or date in place of its own. It shares the steps. */
struct talk stage_talk(const struct stage *stage);

/* Adds the path, or the conversations in and below a folder. Of a finding, that is its minimal
 * one. A folder without any is an error. */
MUST_USE bool stage_list(const char *path, struct strings *files, struct error *err);
