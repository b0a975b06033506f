/* The search for configurations under which conversations reach new code. docs/configurations.md
 * says what the user sees.
 *
 *   guesser      proposes settings. It works from the file's `shape`, the `lexicon` of the program,
 *                `hints` and common `values`, and learns from the server's `complaints`
 *   trial        starts the server with settings, and plays a few conversations of the `repertoire`
 *                or `paths` of the description, after the `opening` that they share
 *   reserve      holds the settings that were accepted without a gain
 *   variants     merges the settings that led to new code into a few variants
 *   best         writes the variants out for the user
 *
 * Each guess gets a trial with a few probes. Trials with many probes are dear, so settings share
 * them. Those that showed a gain are adopted in *batches*. Those that the server accepted without
 * one are tried in *groups*, and later mixed at random, since two may do together what neither does
 * alone. Fuzzing the variants is left to campaign/fleet.h. */
#pragma once

#include "vary/variants.h"

struct variant_search;

/* What it points to is borrowed for the search's whole life. */
struct search_config {
    const struct executor_config *target; /* settled, and without settings */
    const struct spec *spec;              /* may be NULL */
    const struct strings *variables;      /* of --set */
    const struct strings *hints;          /* texts, from hints_load() */
    struct repertoire *repertoire;
    unsigned ignored_outcomes;
    uint64_t seed;
    uint32_t lane; /* which of several jobs this is */
    uint32_t lanes;
    struct trial_hooks hooks;
};

/* Starts a target of its own. */
MUST_USE struct variant_search *search_new(const struct search_config *config, struct error *err);
void search_free(struct variant_search *search);

/* Takes a conversation with settings from an earlier start, another job or another machine, or
 * else a seed, which the corpus does not have yet. */
void search_inherit(struct variant_search *search, const struct talk *talk, bool is_saved);

/* Whether some of those have yet to be played. They come before all else. */
bool search_has_inheritance(const struct variant_search *search);

/* One guess or one group of settings, and all that follows from it. */
MUST_USE bool search_step(struct variant_search *search, struct error *err);

const struct variants *search_variants(const struct variant_search *search);

struct search_counts {
    uint64_t guesses;
    uint64_t accepted; /* by the server */
    uint64_t adopted;  /* for reaching new code */
};

struct search_counts search_counts(const struct variant_search *search);
