/* A trial starts the target with some settings, and plays a few conversations, its *probes*, to see
 * what code they reach. What runs at the start does not count.
 *
 * It sees all code that is new. Of the known code it sees only a *sample*, which is enough to tell
 * how much a setting switches off. With breakpoints, the rest would cost many times the probes. */
#pragma once

#include "exec/tryout.h"
#include "play/recording.h"
#include "vary/listeners.h"

/* Starts zeroed. */
struct trial {
    bool started;
    bool answered;
    bool failed;                 /* a probe crashed or hung the target, which ended the trial */
    struct map sampled;          /* the sites of the sample that it reached */
    struct map fresh;            /* all that it reached and the repertoire lacks */
    struct probe_list witnesses; /* the probes that reached them */
    uint64_t cost;               /* of the probes, in counted work */
};

void trial_free(struct trial *trial);
void trial_copy(struct trial *to, const struct trial *from);

/* The conversations are as they were played, with replies and settings, and last for the call. */
struct trial_hooks {
    bool (*found)(void *owner, struct talk *talk, struct error *err);
    bool (*failed)(void *owner, struct talk *talk, const struct result *result, struct error *err);
    bool (*goes_on)(void *owner);
    void *owner;
};

/* Starts zeroed, but for the first five members. */
struct trial_ground {
    struct tryout *tryout;
    const struct spec *spec;
    struct repertoire *repertoire;
    unsigned ignored_outcomes;
    struct trial_hooks hooks;

    struct executor *executor; /* of the last trial, or NULL */
    uint32_t last_probe;       /* of the last trial */
    uint64_t starts, clean_starts, plays;
    unsigned sample_halvings;   /* trials compare only while this stays. It must never fall */
    struct map unsampled_edges; /* known ones that trials have met, by number */
    struct listeners listeners;
    struct recording recording;
};

void trial_ground_free(struct trial_ground *ground);

enum trial_flags {
    TRIAL_CLEAN = 1 << 0,   /* in a new sandbox */
    TRIAL_KEEPS = 1 << 1,   /* its fresh sites join the repertoire */
    TRIAL_REPORTS = 1 << 2, /* and their witnesses go to the `found` hook */
    TRIAL_EXCUSES = 1 << 3, /* a crash ends it, but does not go to the `failed` hook */
};

/* Fails only if a hook does. A target that can no longer be run has not started. */
MUST_USE bool trial_run(struct trial_ground *ground, const struct settings *settings,
                        const struct probe_list *probes, unsigned flags, struct trial *trial,
                        struct error *err);
