/* The variants that a job has found worth fuzzing.
 *
 * Settings that lead to new code are merged into the richest variant that they get along with: one
 * whose probes then still reach what they did, at about the same cost. Those that get along with
 * none, such as a rule that denies every login, begin a variant of their own. */
#pragma once

#include "base/rng.h"
#include "vary/paths.h"
#include "vary/trial.h"

enum probe_set { PROBES_QUICK, PROBES_FULL, PROBE_SETS };

struct variant {
    struct settings settings;
    struct map own;              /* the sites that it was the first to reach */
    struct probe_list witnesses; /* that reached them */
    bool is_narrow;              /* it does not get along with the server's own configuration */
    uint64_t slowness;           /* roughly how many times as much its cases cost, at least 1 */

    /* What other trials are compared with. They are out of date when the probes have changed. */
    struct trial reference[PROBE_SETS];
    bool is_measured;
};

/* Starts zeroed, but for the ground and the randomness. */
struct variants {
    struct trial_ground ground;
    struct rng *rng;
    VEC(struct variant *) list; /* the first has no settings. They keep their numbers */
    struct probe_list probes[PROBE_SETS];
    struct map banned; /* probes that crash the target */
    size_t pieces_when_chosen;
    struct path_index paths;
    size_t next_path;
};

void variants_init(struct variants *variants);
void variants_free(struct variants *variants);

/* Chooses the probes anew, unless the repertoire has hardly grown and `anyway` is false. */
void variants_choose_probes(struct variants *variants, bool anyway);

/* Adds some pieces at random, and the description's paths, or the next of them if it has many. A
 * message that the server has so far declined has reached no code, and so is in neither set. */
void variants_add_wide_probes(struct variants *variants, struct probe_list *probes);

/* Adds a few of the description's paths that share a word with the settings. */
void variants_add_related_probes(struct variants *variants, const struct settings *settings,
                                 struct probe_list *probes);

/* The richest variant that is not narrow and has no rival of the settings, which may be NULL. */
struct variant *variants_host(const struct variants *variants, const struct settings *settings);

/* Any variant, by how much code it has added. */
struct variant *variants_draw(const struct variants *variants);

/* A trial of the host's settings with more after them. */
MUST_USE bool variants_try(struct variants *variants, struct variant *host,
                           const struct settings *more, const struct probe_list *probes,
                           struct trial *trial, struct error *err);
/* The same with enum trial_flags. */
MUST_USE bool variants_try_with(struct variants *variants, struct variant *host,
                                const struct settings *more, const struct probe_list *probes,
                                unsigned flags, struct trial *trial, struct error *err);

/* Plays the probes from a clean start with those settings. The corpus gets the probes that reach
 * new code, but no variant changes. */
MUST_USE bool variants_keep(struct variants *variants, const struct variant *host,
                            const struct settings *more, const struct probe_list *probes,
                            struct error *err);

/* For conversations that were found with these settings. If a variant has them all, `is_held` is
 * set, and it gets what they reach. */
MUST_USE bool variants_credit(struct variants *variants, const struct settings *settings,
                              const struct probe_list *probes, bool *is_held, struct error *err);

/* Whether the target has started, answers as the host does, and has not crashed. */
bool variant_works_in(const struct variant *host, const struct trial *trial);

/* For a trial on top of the host, with one of the sets of probes. */
bool variants_get_along(const struct variants *variants, const struct variant *host,
                        enum probe_set set, const struct trial *trial);

/* For a trial with all probes. Whether it has lost so much code that gains may be hidden there. */
bool variant_is_crippled_in(const struct variant *host, const struct trial *trial);

/* Settings that have led to new code on top of `origin`. */
struct gain {
    struct variant *origin;
    const struct settings *settings;
    const struct trial *trial;       /* that showed it */
    const struct probe_list *probes; /* of that trial, if they were one of the sets */
    bool is_saved;                   /* the corpus has its conversations already */
};

/* Merges the settings into a variant or begins a new one, if a clean start confirms the gain. */
MUST_USE bool variants_adopt(struct variants *variants, const struct gain *gain, bool *adopted,
                             struct error *err);
