/* What the engine is told, and how it reports back. */
#pragma once

#include "exec/executor.h"
#include "mutate/dictionary.h"

#include "oracle/oracle.h"

struct focus;
struct spec;

/* In the order of --strategies. */
enum strategy {
    /* Random mutation, which looks for new code. */
    STRATEGY_HEAD,
    STRATEGY_CONTENT,
    STRATEGY_SEQUENCE,

    /* These look for bugs in code that is already covered. Each has a stage of its own. */
    STRATEGY_REPEAT,
    STRATEGY_GROW,
    STRATEGY_FILL,
    STRATEGY_REUSE,
    STRATEGY_PAIRS,

    STRATEGY_PLATEAU, /* makes no cases, but moves time once coverage is flat */
    STRATEGY_COUNT
};

/* What tells one state from another. */
enum state_signal {
    SIGNAL_AUTO,    /* backtalk_state(), else a description's replies, else flights */
    SIGNAL_REPLY,   /* the last message and the class of its reply */
    SIGNAL_FLIGHTS, /* how many messages have been delivered */
    SIGNAL_SIZE,    /* the reply's size, by powers of two */
    SIGNAL_COST,    /* the work that the last message caused, by powers of two */
};

enum schedule_kind { SCHEDULE_YIELD, SCHEDULE_PROFILE, SCHEDULE_UNIFORM, SCHEDULE_ONLY };

struct schedule_config {
    enum schedule_kind kind;
    uint32_t only; /* SCHEDULE_ONLY: the message's number, from 1 */

    /* Which of several jobs this is. Each leans towards states of its own. Both may be 0. */
    uint32_t lane;
    uint32_t lanes;

    /* SCHEDULE_PROFILE. A state's profiling ends at the first of its two limits. */
    uint32_t start_flight; /* profiling starts in the first state that waits for this message */
    uint64_t profile_ns;
    uint64_t profile_execs;
    uint64_t max_cycles;  /* of a state's queue, after which the engine must leave the state */
    uint64_t max_entries; /* the same, in entries fuzzed */
};

/* The conversations are whole, from the target's start, and last for the call only. A hook that
 * returns false has filled err, and the engine's caller gets that. */
struct engine_hooks {
    bool (*found)(void *owner, struct talk *talk, struct error *err);
    bool (*suspected)(void *owner, const struct oracle *oracle, struct talk *talk,
                      const struct result *result, struct error *err);
    /* Optional. Called between runs, since a turn on a slow target takes long. False ends the turn
     * early. It may read the engine's statistics. */
    bool (*goes_on)(void *owner);
    void *owner;
};

/* Tells the edges that another engine fuzzes. To reach one is a minor find, and how often it runs
 * is none at all. */
struct edge_filter {
    bool (*is_foreign)(void *owner, uint32_t edge); /* may be NULL */
    void *owner;
};

/* Mutation of plain bytes by code from outside. Either function may be NULL. */
struct custom_mutator {
    void (*mutate)(void *owner, struct buf *message, struct view donor, size_t max_len);
    void (*finish)(void *owner, struct buf *message); /* after any mutation of plain bytes */
    void *owner;
};

/* What it points to is borrowed for the engine's whole life. */
struct engine_config {
    struct executor *executor;
    struct oracle_set oracles;        /* as oracles_arm() gave them */
    const struct spec *spec;          /* NULL without a description */
    const struct dictionary *words;   /* the user's; may be NULL */
    const struct dictionary *strings; /* the target's; may be NULL */
    unsigned strategies;              /* a bit for each; 0 for all */
    unsigned faults;                  /* a bit for each enum fault_group that it may use */
    struct custom_mutator custom;
    bool no_comparisons;
    unsigned no_peaks; /* a bit for each enum peak_kind that is to give no feedback */
    enum state_signal signal;
    struct schedule_config schedule;
    const struct focus *focus; /* the code to aim at, or NULL */
    uint64_t seed;
    uint64_t (*now_ns)(void);
    bool repeatable; /* decide by counted work, and use the clock for statistics alone */
    struct engine_hooks hooks;
    struct edge_filter edge_filter;
};
