/* The memory that the executor shares with the runtime. This folder holds all that the two know of
 * each other.
 *
 * The executor fills in a request and raises `requested`. Whichever process of the target is on
 * top serves it, appends records to `results` and raises `served`. A target can scribble on any of
 * this, so the executor copies what it reads, and then checks it. */
#pragma once

#include "faults.h"
#include "kin.h"
#include "monitors.h"
#include "tryout.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHANNEL_NAME "backtalk"
#define CHANNEL_MAGIC 0x6b6c61746b636162 /* "backtalk" */

enum {
    CHANNEL_MEANING = 4, /* raise it when a member keeps its place and changes its meaning */
    CHANNEL_FD = 1000,   /* where every process of the target finds it */

    CHANNEL_MAX_CONNECTIONS = 16,
    CHANNEL_MAX_LISTENERS = 16,
    CHANNEL_MAX_MODULES = 255,
    CHANNEL_MAX_EDGES = 1 << 21,
    CHANNEL_BUCKETS = 8, /* features for each edge */
    CHANNEL_MAX_COMPARISONS = 1 << 19,
    CHANNEL_MAX_REASONS = 32,
    CHANNEL_MAX_PENALTY = 8, /* at which a batch ends early */
    CHANNEL_MAX_SIBLINGS = 128,
    CHANNEL_MAX_PRIVATE_FILES = 4096,
    CHANNEL_MAX_NOTICES = 64, /* in one step */
    CHANNEL_PEAK_SITES = 1 << 16,
    CHANNEL_EDGE_SLOTS = 1 << 20,

    CHANNEL_CASES_BYTES = 16 << 20,
    CHANNEL_RESULTS_BYTES = 48 << 20,
    CHANNEL_CODE_BYTES = 256 << 20,
    CHANNEL_OUTPUT_BYTES = 64 << 10,
    CHANNEL_PATH_BYTES = 4096,
    CHANNEL_FAILED_CALLS = 64,
    CHANNEL_STACK_BYTES = 64 << 10,
    CHANNEL_REPORT_BYTES = 64 << 10,
    CHANNEL_MAPS_BYTES = 1 << 20,
    CHANNEL_NOTICE_TEXT_BYTES = 16 << 10,
};

/* Where a sanitizer is told to write. No such file is ever made. */
#define CHANNEL_REPORT_PATH "/dev/backtalk-report"

enum channel_transport {
    CHANNEL_ANY,
    CHANNEL_TCP,
    CHANNEL_UDP,
    CHANNEL_UNIX,
    CHANNEL_SCTP,
    CHANNEL_IP,
    CHANNEL_SERIAL
};

struct channel_endpoint {
    uint16_t transport;
    uint16_t port;
    char path[112];
};

struct channel_host {
    uint16_t family; /* 0 for none */
    uint8_t bytes[16];
};

/* An interface of the sandbox, and the other host on it. */
struct channel_link {
    uint32_t index;
    struct channel_host own;
    struct channel_host neighbour;
};

/* Cases. Each is a channel_case, then its steps, each followed by its data padded to 8 bytes. */

enum channel_case_flags {
    CHANNEL_ALL_FEATURES = 1 << 0,
    CHANNEL_COMPARISONS = 1 << 1,
    CHANNEL_CONTINUES = 1 << 2,
    CHANNEL_ROUGH_PEAKS = 1 << 7,
};

struct channel_case {
    uint32_t size; /* with its steps */
    uint16_t flags;
    uint16_t step_count;
    uint16_t site;       /* unless 0, only comparisons whose site has these low bits are wanted */
    bool takes_snapshot; /* if it ends idle, the target becomes the top snapshot */
    uint8_t unused[5];
};

enum channel_action {
    CHANNEL_OPEN, /* the data is empty, or a channel_endpoint */
    CHANNEL_SEND,
    CHANNEL_ACCEPT,
    CHANNEL_CLOSE,
    CHANNEL_SHUTDOWN,
    CHANNEL_RESET,
    CHANNEL_WAIT, /* the data is a uint32_t of milliseconds */
    CHANNEL_PASS,
    CHANNEL_STOP,
    CHANNEL_FAULT, /* the data is a struct fault */
};

struct channel_step {
    uint16_t action;
    uint16_t connection;
    uint32_t len;
};

/* Results. Each record is followed by its data, padded to 8 bytes. A step gives a RECORD_STEP and
 * then what came of it; a case ends with RECORD_END. */

enum record_type {
    RECORD_STEP,        /* record_step */
    RECORD_REPLY,       /* bytes; `kind` is a channel_reply */
    RECORD_FEATURES,    /* uint32_t each */
    RECORD_COMPARISONS, /* record_comparison each */
    RECORD_NOTICE,      /* record_notice and then text; `kind` is a channel_monitor */
    RECORD_PLACE,       /* record_crash, of the notice before it */
    RECORD_PEAKS,       /* record_peak each */
    RECORD_CRASH,       /* record_crash */
    RECORD_STACK,       /* this and the next three: of the place or the crash before them */
    RECORD_MAPS,
    RECORD_REPORT,
    RECORD_OUTPUT,
    RECORD_END,     /* record_end; `kind` is a channel_outcome */
    RECORD_PROCESS, /* process_name, of the crash before it */
};

enum channel_reply { CHANNEL_DATA, CHANNEL_CLOSED, CHANNEL_TO_SERVER, CHANNEL_TO_CLIENT };

enum channel_outcome {
    CHANNEL_IDLE,
    CHANNEL_EXITED,
    CHANNEL_CRASHED,
    CHANNEL_HUNG,
    CHANNEL_OUT_OF_MEMORY,
    CHANNEL_DEADLOCKED,
    CHANNEL_SERVER_FAILED,
    CHANNEL_PANICKED,
    CHANNEL_UNREACHABLE,
};

struct record {
    uint16_t type;
    uint8_t kind;
    uint8_t connection;
    uint32_t len;
};

struct record_step {
    uint64_t state;
    uint64_t operations;
    uint32_t work;
    uint16_t skipped_ms;
    uint8_t delivered;
    uint8_t has_state;
};

enum { RECORD_OPERAND_BYTES = 32, RECORD_REGISTERS = 17, RECORD_LOOP = 61 };
enum record_operands { RECORD_INTEGERS, RECORD_CONSTANT, RECORD_BYTES };

struct record_comparison {
    uint32_t site;
    uint8_t kind;
    uint8_t len[2];
    uint8_t operand[2][RECORD_OPERAND_BYTES];
};

/* runtime/driver/peaks.h explains. */
enum channel_peak {
    CHANNEL_HEADROOM,
    CHANNEL_COPY_SIZE,
    CHANNEL_LOOP_COUNT,
    CHANNEL_STACK_DEPTH,
    CHANNEL_PEAK_KINDS,
};

struct record_peak {
    uint16_t site;
    uint8_t kind;
    uint8_t level;
};

struct record_crash {
    uint64_t signal;
    uint64_t fault_address;
    uint64_t registers[RECORD_REGISTERS]; /* by DWARF number */
    uint64_t loop[RECORD_LOOP];           /* of a hang: instructions that ran in its frame, or 0 */
};

/* As enum monitor in src/exec/monitor.h, which explains them. */
enum channel_monitor {
    CHANNEL_MONITOR_PLACES,
    CHANNEL_MONITOR_UNSAMPLED,
    CHANNEL_MONITOR_COMMANDS,
    CHANNEL_MONITOR_PATHS,
    CHANNEL_MONITOR_COSTS,
    CHANNEL_MONITOR_LOST_BLOCKS,
    CHANNEL_MONITOR_DESCRIPTORS,
    CHANNEL_MONITOR_ALLOCATION,
    CHANNEL_MONITOR_OPENING,
    CHANNEL_MONITOR_FILL,
    CHANNEL_MONITOR_WRITES,
    CHANNEL_MONITOR_FAULT_SITES,
    CHANNEL_MONITOR_KEPT_BLOCKS,
    CHANNEL_MONITOR_HEAP_SIZE,
    CHANNEL_MONITORS,
};

enum { CHANNEL_FIRST_FILL = 0xa5 };

struct channel_aim {
    uint32_t serial;
    uint8_t fill;
};

enum { RECORD_NOTICE_NUMBERS = 6 };

struct record_notice {
    uint64_t numbers[RECORD_NOTICE_NUMBERS];
};

struct record_end {
    uint64_t cycles;
    int64_t exit_status;
};

static inline uint64_t channel_padded(uint64_t len) {
    return (len + 7) & ~(uint64_t)7;
}

/* The clock of both sides. The target's own clocks are virtual. */
static inline uint64_t channel_cycles(void) {
    return __builtin_ia32_rdtsc();
}

enum channel_breakpoints { CHANNEL_AUTO_BREAKPOINTS, CHANNEL_NO_BREAKPOINTS, CHANNEL_SURVEY };

/* Written by the executor. */
struct channel_setup {
    uint64_t seed;
    int64_t clock_s;
    uint64_t memory_bytes;
    uint32_t timeout_ms;
    uint32_t ignored;  /* a bit for each channel_outcome that is not to end a case */
    uint32_t monitors; /* a bit for each channel_monitor that is on */
    struct channel_aim aim;
    uint32_t peak_kinds; /* a bit for each channel_peak that is to be measured */
    bool rewinds;
    bool client;      /* the target connects to `port` */
    bool has_helpers; /* outside the group */
    uint8_t breakpoints;
    bool shares_files; /* with others, who must not see a case's changes after its result */
    struct channel_endpoint port;
    struct channel_link links[2]; /* for IPv4 and IPv6 */
    struct channel_host send_to;  /* if the client is the neighbour */
    /* What each program of the target needs in its environment, even if it is run with a clean
     * one. Each is NAME=VALUE and a NUL, and an empty one ends the list. */
    char variables[32 << 10];
    char roots[ROOTS_BYTES]; /* real paths, listed in the same way */
};

/* The helpers that are to run inside the group. Written by the executor. */
struct channel_helpers {
    uint32_t count;
    uint32_t variable_count;
    char strings[256 << 10]; /* their commands and then their environment, each with a NUL */
};

struct channel_failed_call {
    uint16_t number;
    uint16_t error;
    char path[252];
};

/* Written by the runtime as the target starts. */
struct channel_target {
    _Atomic uint32_t loaded;    /* processes that the runtime has entered */
    _Atomic uint32_t claimed;   /* one of them waits for a client, and is the bottom state */
    _Atomic uint32_t heartbeat; /* rises while any of them computes, or sleeps for a set time */
    uint64_t console_inode;     /* of the pipe behind standard output and error */
    uint64_t input_inode;       /* and of the one behind standard input, if that is a pipe */
    bool wants_input;           /* it has read from that, or taken it for a socket */
    bool misses_neighbour; /* its main listener is not at the address that the neighbour sends to */
    bool is_peer;      /* it has connected a datagram socket to which it gave a port of its own */
    char failure[256]; /* why the runtime cannot work here */
    struct channel_failed_call failed_calls[CHANNEL_FAILED_CALLS]; /* a ring, of the start */
    uint32_t failed_call_count;
    bool harness;
    bool sanitized;                  /* with AddressSanitizer */
    struct channel_endpoint dialled; /* where it tried to connect, if that suits the run */
    uint32_t listener_count;         /* until `claimed`, those seen in any process so far */
    struct channel_endpoint listeners[CHANNEL_MAX_LISTENERS];
};

enum channel_source { CHANNEL_BREAKPOINTS, CHANNEL_AFL_MAP, CHANNEL_COUNTERS, CHANNEL_TRACED };

struct channel_module {
    char path[1024];
    uint32_t source;
    uint32_t first;    /* the edge of its first counter, or the number of its first byte */
    uint32_t counters; /* 0 for a module with a tracer or breakpoints */
    uint32_t blocks;   /* with breakpoints, 0 until the driven process has the module */
    uint32_t size;     /* from its lowest address to the end of its code */
};

struct channel_site {
    uint32_t module;
    uint32_t from;
    uint32_t to;
};

/* Outlives a restart of the target, so that edges keep their numbers. */
struct channel_coverage {
    uint32_t module_count;
    uint32_t edge_count;
    struct channel_module modules[CHANNEL_MAX_MODULES];
    uint8_t known[CHANNEL_MAX_EDGES]; /* by the executor: a bit for each bucket */
    struct channel_site sites[CHANNEL_MAX_EDGES];
    struct channel_slot {
        uint32_t from;
        uint32_t to; /* 0 while the slot is free */
        uint32_t edge;
    } slots[CHANNEL_EDGE_SLOTS]; /* traced edges, hashed */
};

/* Coverage by breakpoints. A probe is a place that can have one, and is numbered as an edge. */

enum { CHANNEL_BREAKPOINT = 0xcc, CHANNEL_MAX_LOOKS = 63 };
enum probe_event { PROBE_REACHED, PROBE_TAKEN, PROBE_NOT_TAKEN }; /* in the role of buckets */

struct channel_probe {
    uint32_t place;      /* in the channel's `code` */
    uint32_t comparison; /* the one just before this conditional jump, or 0 */
    uint8_t original;
    bool is_feature : 1;
    bool branches : 1;
    uint8_t looks : 6; /* steps in which it was hit, up to CHANNEL_MAX_LOOKS */
    uint8_t events;    /* in the present step, a bit for each */
    uint8_t hits;
};

enum channel_operand_kind { CHANNEL_CONSTANT, CHANNEL_REGISTER, CHANNEL_MEMORY };

struct channel_comparison {
    /* value + (base >> shift) + index * scale, by DWARF number; RECORD_REGISTERS means none */
    struct channel_operand {
        int64_t value;
        uint8_t kind, base, shift, index, scale;
    } operands[2];
    uint8_t width;
};

/* A module's executable pages. Its probes are in ascending order. */
struct channel_text {
    uint64_t file_offset;
    uint32_t len; /* 0 for a module that is to be left alone */
    uint32_t place;
    uint32_t module;
    uint32_t blocks;
    uint32_t first_probe;
    uint32_t probe_count;
};

/* A process offers a mapping, wakes the executor through `served`, and waits while it is open. */
struct channel_question {
    _Atomic uint32_t taken;
    _Atomic uint32_t open;
    char path[4096];
    uint8_t first_page[4096];
    uint64_t file_offset;
    uint64_t len;
    bool instrumented; /* the process has coverage of its own */
    struct channel_text answer;
};

/* Outlives a restart of the target. */
struct channel_probes {
    _Atomic uint32_t hit_count;
    uint32_t known_count;
    uint32_t unsolved_count;
    struct channel_question question;
    uint32_t hit[CHANNEL_MAX_EDGES];            /* the probes with events */
    uint32_t known[CHANNEL_MAX_EDGES];          /* those to arm for CHANNEL_ALL_FEATURES */
    uint32_t unsolved[CHANNEL_MAX_COMPARISONS]; /* and for CHANNEL_COMPARISONS of any site */
    struct channel_probe table[CHANNEL_MAX_EDGES];
    struct channel_comparison comparisons[CHANNEL_MAX_COMPARISONS];
};

struct channel_stats {
    uint64_t cases;
    uint64_t forks;
    uint64_t child_timeouts; /* cases that gave up waiting for a child to finish */
    int64_t clone_pid;
    uint64_t target_cycles;   /* estimated from a sample of the cases */
    int64_t search_credit_ns; /* the time that searches for lost blocks have left */
    struct channel_reason {
        char name[32];
        uint64_t count;
    } fork_reasons[CHANNEL_MAX_REASONS]; /* why a clone could not be rewound */
};

/* Where a process stood when a case ended badly. */
struct channel_evidence {
    uint32_t outcome; /* a channel_outcome */
    uint32_t stack_len;
    uint32_t maps_len;
    uint32_t report_len;
    struct record_crash crash;
    struct process_name process;
    char stack[CHANNEL_STACK_BYTES];
    char maps[CHANNEL_MAPS_BYTES];
    char report[CHANNEL_REPORT_BYTES];
};

/* Left by the first process beside the clone that crashes, for the clone to report as its own. */
struct channel_child_crash {
    _Atomic uint32_t claimed;
    _Atomic uint32_t complete;
    bool in_sibling; /* and not in a child of the case, so that only a restart brings it back */
    struct channel_evidence evidence;
};

/* A sample of the system calls after which a clone could not be rewound. */
struct channel_costly_call {
    uint64_t count; /* of all such calls */
    uint32_t number;
    uint32_t stack_len;
    uint32_t maps_len;
    char reason[32];
    struct record_crash place;
    char stack[CHANNEL_STACK_BYTES];
    char maps[CHANNEL_MAPS_BYTES];
};

/* What monitors have seen in the present step. runtime/driver/notices.h explains. */
struct channel_notices {
    _Atomic uint32_t count; /* of the slots that have been taken */
    struct channel_notice {
        _Atomic uint32_t state;
        uint8_t monitor;
        bool has_place;
        uint32_t text_len;
        uint32_t stack_len;
        uint32_t maps_len;
        struct record_notice record;
        struct record_crash crash;
        char text[CHANNEL_NOTICE_TEXT_BYTES];
        char stack[CHANNEL_STACK_BYTES];
        char maps[CHANNEL_MAPS_BYTES];
    } slots[CHANNEL_MAX_NOTICES];
};

/* What the monitors of leaks have dealt with, hashed. Outlives a restart of the target. */
struct channel_leaks {
    uint8_t searched[1 << 17]; /* a bit for each site, and each set of them */
    uint32_t suspicions[1 << 14];
};

/* The real processes that the target started beside the group. runtime/driver/siblings.h explains.
 */
struct channel_siblings {
    _Atomic uint32_t messages; /* writes to real pipes and sockets, by any process */
    _Atomic uint32_t round;    /* a futex word */
    _Atomic uint32_t ticks;    /* their processor time */
    struct channel_sibling {
        _Atomic uint32_t taken;
        _Atomic int32_t pid;        /* 0 until the fork has happened */
        _Atomic uint32_t rested_in; /* the last round that it has finished; a futex word */
    } slots[CHANNEL_MAX_SIBLINGS];
};

/* The files that the target has opened since it started, and that may be private. */
struct channel_private_files {
    _Atomic uint32_t count; /* of the slots that have been taken */
    struct channel_file_id {
        uint64_t device;
        uint64_t inode;
        _Atomic uint32_t complete; /* its path has been written */
    } ids[CHANNEL_MAX_PRIVATE_FILES];
    char paths[CHANNEL_MAX_PRIVATE_FILES][CHANNEL_PATH_BYTES];
};

/* First drop the states above `depth`, then run the cases. */
struct channel_request {
    _Atomic uint32_t requested; /* futex words; the start of the target is request 1 */
    _Atomic uint32_t served;
    uint32_t depth;
    uint32_t cases_len;
    bool resets; /* ends a case that was left to continue */

    /* Moved by the runtime. */
    uint32_t cursor; /* in `cases` */
    uint32_t results_len;
    uint32_t penalty;                /* for slow endings, such as crashes and hangs */
    _Atomic uint32_t awaits_helpers; /* a futex word, cleared by the executor once they rest */
    _Atomic uint32_t child_ticks;    /* processor time of the children of the present case */
    bool in_case;
    bool needs_restart; /* something changed that only a restart undoes; no further case was run */
};

struct channel {
    uint64_t magic;
    uint32_t version;
    struct channel_request request;
    struct channel_stats stats;
    struct channel_siblings siblings;
    struct channel_target target;
    struct channel_setup setup;
    uint64_t output_len;
    char output[CHANNEL_OUTPUT_BYTES]; /* a ring of what the present case printed */
    struct channel_child_crash child_crash;
    struct channel_costly_call costly_call;
    struct channel_notices notices;
    struct channel_leaks leaks;
    struct channel_private_files private_files;
    struct channel_tryout tryout;
    struct channel_helpers helpers;
    /* By the executor: the highest level that each site has had. Outlives a restart. */
    uint8_t peak_records[CHANNEL_PEAK_KINDS][CHANNEL_PEAK_SITES];
    struct channel_coverage coverage;
    struct channel_probes probes;
    _Alignas(4096) uint8_t code[CHANNEL_CODE_BYTES];
    _Alignas(4096) uint8_t cases[CHANNEL_CASES_BYTES];
    uint8_t results[CHANNEL_RESULTS_BYTES];
};

/* Follows the layout too, since a run that outlasts an upgrade starts targets with a new runtime.
 */
#define CHANNEL_VERSION                                                                            \
    ((uint32_t)(CHANNEL_MEANING + offsetof(struct channel, target) * 1000003 +                     \
                offsetof(struct channel, coverage) * 1009 + sizeof(struct channel)))
