/* Runs cases against a target, from the top of a stack of frozen states. Not thread-safe.
 *
 * The bottom state, at depth 0, is the target as it first waits for a client. Cases go over in
 * batches, because a round trip to the target costs as much as a small case. */
#pragma once

#include "exec/result.h"

struct executor;

enum executor_kind {
    EXECUTOR_AUTO,
    EXECUTOR_REWIND,
    EXECUTOR_FORK,
    EXECUTOR_SOCKET,
    EXECUTOR_CONNECT, /* whenever the config has a remote address */
};

/* A server that is already running. Zeros stand for the defaults. */
struct remote_config {
    const char *address; /* [tcp:|udp:]HOST:PORT; NULL if the target is a program */
    bool allow_remote;   /* hosts other than loopback */
    uint32_t reply_ms;
    uint32_t rate;       /* connections and messages a second, at most */
    const char *restart; /* a shell command, for when it is down */
    uint32_t recovery_ms;
    const char *keep_in; /* a folder for the cases that led up to its last outage */
};

enum breakpoint_use {
    BREAKPOINTS_AUTO, /* in a target that was built without instrumentation */
    BREAKPOINTS_NONE,
    /* In any build, instead of its instrumentation, and from its first instruction on. Branches get
     * them too. An edge is then a place, and a feature's bucket an enum survey_event. */
    BREAKPOINTS_SURVEY,
};

enum survey_event { SURVEY_REACHED, SURVEY_TAKEN, SURVEY_NOT_TAKEN };

/* Borrowed for the executor's whole life. */
struct executor_config {
    enum executor_kind kind;
    char *const *argv; /* NULL-terminated; argv[0] is looked up in PATH */
    char *const *env;  /* NULL, or NULL-terminated K=V on top of our own environment */
    const struct strings *not_inherited; /* NULL, or names to leave out of our own environment */
    const char *cwd;                     /* NULL to inherit */
    struct endpoint port;                /* zeroed to take the target's first listener */
    bool client; /* the target connects to `port`; if not set, that is found out */
    enum socket_source socket_source; /* a target that wants standard input is found out too */
    struct interfaces interfaces;
    char *const *helpers; /* NULL, or NULL-terminated shell commands for services that it needs */
    char *const *roots;   /* NULL, or NULL-terminated folders that clients must not leave */
    bool resets_helpers;  /* under the runtime, they run in the target's group */
    struct remote_config remote;
    struct settings_scope varies;    /* what settings may change */
    const struct settings *settings; /* NULL for none */
    bool is_for_tries;               /* these two are for tryout.h */
    bool freezes_for_tries;
    bool no_sandbox;
    uint64_t seed;         /* of the target's randomness */
    int64_t clock_s;       /* the target's date at start, in Unix time; 0 for a fixed default */
    uint32_t timeout_ms;   /* processor time for one case; 0 for one second */
    uint64_t memory_bytes; /* what one case may add to the target's memory; 0 for 2 GB */
    uint64_t start_ms;     /* the time limit for each start; 0 for the longest */
    enum breakpoint_use breakpoints;
    char *const *cover;    /* NULL, or NULL-terminated patterns: the only modules that get them */
    char *const *no_cover; /* likewise: modules that get none */
    bool full_reports;     /* a sanitizer keeps the stack of each allocation, which is slow */
    bool avoids_rewinding; /* `auto` takes `fork` where it would take `rewind` */
    bool exact_faults;     /* over real sockets, each write is held up for a client's fault */
    bool debugged;         /* a debugger may stop the target for any time */
    /* Run the target as its users do, whatever `kind` says: over real sockets, with no coverage,
     * and with its own sleeps and randomness. A wait then takes its whole time, up to
     * EXECUTOR_LONGEST_REAL_WAIT_MS.
     */
    bool unaltered;
};

enum { EXECUTOR_LONGEST_REAL_WAIT_MS = 30000, EXECUTOR_DEFAULT_TIMEOUT_MS = 1000 };
#define EXECUTOR_DEFAULT_MEMORY_BYTES (UINT64_C(2) << 30)

/* How long to wait for a start with untried settings, given the slowest start so far. */
static inline uint64_t executor_start_limit_ms(uint64_t slowest_ms) {
    return 1000 + 4 * slowest_ms;
}

enum coverage_source {
    COVERAGE_NONE,
    COVERAGE_COUNTERS,    /* clang: a counter for each edge, all known from the start */
    COVERAGE_TRACE_PC,    /* gcc: edges are numbered as they are first seen */
    COVERAGE_BREAKPOINTS, /* any binary: an edge stands for a block, and hits are not counted */
    COVERAGE_AFL,         /* AFL++'s map: an edge's site is only its index there */
};

enum { TARGET_MAX_LISTENERS = 16 };

/* What an executor can do. Callers ask this, and never which executor they have. */
struct capabilities {
    /* A state is frozen, and the target's randomness repeats. Otherwise each case plays the steps
     * to its state again, and the target may pick other tokens and ports each time. */
    bool snapshots;
    bool virtual_time; /* a wait takes no real time */
    /* It starts the target itself, sees where it fails, and can answer connections that it opens.
     */
    bool owns_target;
    bool debugging;    /* gdb can attach to the target */
    unsigned monitors; /* those that it serves */
};

struct target_info {
    enum executor_kind kind; /* never EXECUTOR_AUTO */
    char fallback[256];      /* why EXECUTOR_AUTO did not start it under the runtime, or empty */
    char root[256];          /* the real path of the first root that exists, cut to fit; or empty */
    struct capabilities can;
    enum coverage_source coverage;
    bool harness; /* waits in backtalk_flight(), not on a socket */
    bool client;  /* connects to listeners[0], and an opening step accepts that */
    enum socket_source socket_source;
    struct endpoint listeners[TARGET_MAX_LISTENERS]; /* the main one first */
    size_t listener_count;
    uint32_t edge_count;   /* edges are numbered below this, which can grow during a run */
    uint32_t blocks_total; /* instrumented blocks */
};

/* An edge's place in the code, the same at every start of the same build. */
struct edge_site {
    uint32_t module; /* in load order */
    uint32_t from;   /* offset of the block before; 0 with COVERAGE_COUNTERS */
    uint32_t to;     /* offset of the block */
};

enum { EXECUTOR_MAX_FORK_REASONS = 16 };

struct executor_stats {
    uint64_t forks;
    uint64_t child_timeouts; /* cases whose child process did not finish in the time that it gets */
    int clone_pid;           /* of the last fork, in the target's own namespace */
    uint64_t restarts;       /* of the whole target */
    double target_share;     /* of the time in executor_run(), what the target's own code took */
    uint64_t run_ns;         /* in executor_run() */
    struct fork_reason {     /* why rewinding gave way to a fresh fork, the commonest first */
        char name[32];
        uint64_t count;
    } fork_reasons[EXECUTOR_MAX_FORK_REASONS];
    size_t fork_reason_count;
    struct costly_call { /* a sample of the system calls that gave such a reason */
        char name[32];   /* empty if there was none */
        char reason[32];
        struct crash place; /* lasts until the executor runs again */
    } costly_call;
};

enum case_flags {
    CASE_ALL_FEATURES = 1 << 0, /* also report the features that are marked as known */
    CASE_COMPARISONS = 1 << 1,  /* log the operands of comparisons */
    /* Leave the target where the case ends, if it is idle. The next case, in this batch or the
     * next, carries on from there; one without steps just resets. Push and pop reset too. */
    CASE_CONTINUES = 1 << 2,
    CASE_ACCEPTS_LATER = 1 << 3, /* a case that carries on from this one has a STEP_ACCEPT */
    CASE_UNMEASURED = 1 << 4,    /* its features may be left out, where that saves time */
    /* Where each costs a trap, the known features and the comparisons that many cases have shown
     * are reported only now and then. */
    CASE_SAMPLED = 1 << 5,
    /* In real time, a server may sleep on the way to its reply. With this, a step lasts until
     * something has come back, for up to EXECUTOR_REPLY_PATIENCE_MS. */
    CASE_AWAITS_REPLY = 1 << 6,
    CASE_ROUGH_PEAKS = 1 << 7, /* with CASE_ALL_FEATURES: peaks are only sampled, for speed */
};

enum { EXECUTOR_REPLY_PATIENCE_MS = 3000 };

/* How a case is run, and what its result must hold. */
struct case_options {
    unsigned flags; /* enum case_flags */
    /* With CASE_COMPARISONS and unless 0: the comparisons of other sites may be left out. */
    uint32_t site;
    /* With CASE_SAMPLED and unless NULL: the known features that are wanted, in place of a sample.
     * They are borrowed until the case has run. */
    const uint32_t *wanted;
    size_t wanted_count;
};

static inline struct case_options case_with(unsigned flags) {
    return (struct case_options){.flags = flags};
}

/* Where states are replayed, a batch ends early after this long, so that a run stops on time. */
enum { EXECUTOR_LONGEST_BATCH_MS = 1000 };

enum { EXECUTOR_MAX_BATCH = 256, EXECUTOR_MAX_DEPTH = 64 };

/* With the defaults in place of its zeros. */
struct executor_config executor_config_complete(const struct executor_config *config);

/* With what a conversation's environment sets in place of the config's own choices. */
struct executor_config executor_config_within(const struct executor_config *config,
                                              const struct environment *environment);

/* Whether one start of the target serves both of these, which executor_config_within() has made
 * of the same config. */
bool executor_configs_agree(const struct executor_config *a, const struct executor_config *b);

/* With all that starting the executor has found out, so that the next start need not. */
struct executor_config executor_config_settled(const struct executor_config *config,
                                               const struct executor *executor);

/* Gives each case a fresh process, even where `rewind` was asked for. */
struct executor_config executor_config_without_rewinding(const struct executor_config *config);

/* Whether the user has left the choice of executor to `auto`. */
bool executor_config_is_open(const struct executor_config *config);

/* Starts the target and waits until it listens. The error for a target that is missing, exits,
 * never listens or never reads gives the cause and the tail of its output. EXECUTOR_AUTO takes the
 * fastest kind under which it starts; choose.h goes on from there. */
MUST_USE struct executor *executor_start(const struct executor_config *config, struct error *err);
void executor_free(struct executor *executor);

/* Whether the target's executor can do all that the one of this name can, which may be "". */
bool executor_can_stand_in(const struct target_info *target, const char *name);

const char *executor_kind_name(enum executor_kind kind);
const struct target_info *executor_target(const struct executor *executor);
struct edge_site executor_edge_site(const struct executor *executor, uint32_t edge);
/* The file behind a module's number, "" if only a wrapper loaded it, or NULL beyond the last.
 * Offsets count from its lowest address in memory. */
const char *executor_module_path(const struct executor *executor, uint32_t module);
void executor_stats(const struct executor *executor, struct executor_stats *stats);
void executor_set_timeout(struct executor *executor, uint32_t timeout_ms);

/* From now on, results leave this feature out. */
void executor_mark_known(struct executor *executor, uint32_t feature);

/* Takes a bit for each enum peak_kind that results are to have, where the executor can measure it.
 * At first they have none. */
void executor_measure_peaks(struct executor *executor, unsigned kinds);
/* From now on, results have only higher peaks for this kind and site. */
void executor_mark_peak(struct executor *executor, struct peak peak);

/* Takes a bit for each of OUTCOME_DEADLOCKED, OUTCOME_SERVER_FAILED and OUTCOME_PANICKED that is
 * not to end a case from now on. A failed server then counts as OUTCOME_EXITED, and after the other
 * two the case goes on. Other bits mean nothing. */
void executor_ignore(struct executor *executor, unsigned outcomes);

/* From now on these monitors are on, as far as the executor serves them, and no others. */
void executor_monitor(struct executor *executor, unsigned monitors, struct monitor_aim aim);

/* The sanitizers that the running target was built with, as enum sanitizer. This reads its files.
 */
unsigned executor_sanitizers(const struct executor *executor);

/* How many descriptors the target has open now, by the kernel's count. That is 0 unless it runs
 * over real sockets and was started by us. */
size_t executor_count_descriptors(const struct executor *executor);

/* Adds to `paths`, unless it has them, the files that the target has opened for reading so far and
 * that other users cannot read. The paths are those outside the sandbox. */
void executor_private_files(const struct executor *executor, struct strings *paths);

/* Copies a case into the batch. Returns false, and adds nothing, when the batch is full. An empty
 * batch takes any case of up to EXECUTOR_MAX_CASE_BYTES. */
enum { EXECUTOR_MAX_CASE_BYTES = 15 << 20 };
MUST_USE bool executor_add(struct executor *executor, const struct step *steps, size_t count,
                           struct case_options options);

/* Runs and empties the batch. Returns a result for each case, in order, valid until the next run
 * or push. A crash is a result; NULL means that the target can no longer be run at all. */
MUST_USE const struct result *executor_run(struct executor *executor, struct error *err);

/* Runs one case, with an empty batch. */
MUST_USE const struct result *executor_run_one(struct executor *executor, const struct step *steps,
                                               size_t count, struct case_options options,
                                               struct error *err);

/* Runs a case without steps, which ends one that was left to continue. */
MUST_USE bool executor_reset(struct executor *executor, struct error *err);

/* Runs the steps from the top state and, if the outcome is OUTCOME_IDLE, freezes the target as the
 * new top state. Needs an empty batch and a depth below EXECUTOR_MAX_DEPTH. */
MUST_USE const struct result *executor_push(struct executor *executor, const struct step *steps,
                                            size_t count, struct error *err);

/* Drops states until `depth` is left. */
MUST_USE bool executor_pop_to(struct executor *executor, size_t depth, struct error *err);
size_t executor_depth(const struct executor *executor);
