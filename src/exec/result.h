/* What came of a case. Sizes and enums here are checked; the bytes are the target's own. */
#pragma once

#include "base/arena.h"
#include "exec/monitor.h"
#include "talk/talk.h"

#include "../../runtime/shared/kin.h"

/* An edge together with how often it ran: 1, 2, 3, 4-7, 8-15, 16-31, 32-127 or more times. */
enum { FEATURE_BUCKETS = 8, FEATURE_MAX_EDGES = 1 << 21 };

static inline uint32_t feature_edge(uint32_t feature) {
    return feature / FEATURE_BUCKETS;
}

enum outcome {
    OUTCOME_IDLE,    /* every step ran, and the target waits for more */
    OUTCOME_EXITED,  /* the target ended in good order */
    OUTCOME_CRASHED, /* a fatal signal or a sanitizer's report */
    OUTCOME_HUNG,    /* busy for longer than the time-out */
    OUTCOME_OUT_OF_MEMORY,
    OUTCOME_DEADLOCKED,    /* a thread waits for something that nothing can bring about any more */
    OUTCOME_SERVER_FAILED, /* the listening server itself exited with a status other than 0 */
    OUTCOME_PANICKED,      /* a Go or Rust panic, whether or not the program would recover */
    OUTCOME_UNREACHABLE,   /* the target did what the runtime cannot model */
    OUTCOME_SKIPPED,       /* not run: the batch ended early, as after a hang or many crashes */
};

/* Whether a result with this outcome has a crash, which says where the target stood. */
static inline bool outcome_is_bad(enum outcome outcome) {
    return outcome >= OUTCOME_CRASHED && outcome <= OUTCOME_PANICKED;
}

enum { COMPARISON_MAX_BYTES = 32 };

enum comparison_kind {
    COMPARISON_INTEGERS, /* little-endian, both 1, 2, 4 or 8 bytes long */
    COMPARISON_CONSTANT, /* the same, and operand 0 is a constant of the program */
    COMPARISON_BYTES,    /* memcmp, strcmp and their kin; strings come without their NUL */
};

/* Two operands that the target found to differ. */
struct comparison {
    uint32_t site; /* identifies the code that compared them */
    uint8_t kind;
    uint8_t len[2];
    uint8_t operand[2][COMPARISON_MAX_BYTES];
};

/* How far a step went in a direction that edges do not show. */
enum peak_kind {
    PEAK_HEADROOM,    /* how close a write or a copy came to the end of its object */
    PEAK_COPY_SIZE,   /* how many bytes one call of memcpy(), strcat() or their kin filled */
    PEAK_LOOP_COUNT,  /* how often one comparison or store ran */
    PEAK_STACK_DEPTH, /* over the whole step, so its site is always 0 */
    PEAK_KINDS,
};

enum { PEAK_SITES = 1 << 16 };

struct peak {
    uint16_t site; /* a hash of the code's address */
    uint8_t kind;
    uint8_t level; /* on a logarithmic scale. Higher is more extreme */
};

struct reply_view {
    enum reply_kind kind;
    uint8_t connection;
    struct view data;
};

enum { NOTICE_NUMBERS = 6 };

/* What a monitor has seen. monitor.h says what the numbers and the text of each mean. */
struct notice {
    enum monitor monitor;
    uint64_t numbers[NOTICE_NUMBERS];
    struct view text;
    const struct crash *place; /* registers, stack and maps; NULL without MONITOR_PLACES */
};

struct step_result {
    bool delivered; /* false when the step's connection was already gone */
    bool has_state; /* the target has called backtalk_state() */
    uint64_t state; /* with this value last */
    uint32_t work;  /* a measure of cost that repeats exactly, unlike time */
    /* About how many comparisons and stores instrumented code has made, or 0. Unlike `work`, this
     * goes on rising in a long loop. */
    uint64_t operations;
    uint32_t skipped_ms; /* of the target's sleeps and time-outs, by a virtual clock */
    const struct reply_view *replies;
    size_t reply_count;
    const uint32_t *features; /* ascending; the unknown ones, unless CASE_ALL_FEATURES */
    size_t feature_count;
    const struct comparison *comparisons; /* with CASE_COMPARISONS */
    size_t comparison_count;
    const struct notice *notices;
    size_t notice_count;
    /* Those above their site's record. Some may be missed or too low, unless CASE_ALL_FEATURES
     * is given without CASE_ROUGH_PEAKS. */
    const struct peak *peaks;
    size_t peak_count;
};

enum { CRASH_REGISTERS = 17, CRASH_LOOP = 61 };

/* Where a target stood when a case ended badly. Any view may be empty. */
struct crash {
    int signal; /* 0 for none; a sanitizer ends with SIGABRT */
    uint64_t fault_address;
    uint64_t registers[CRASH_REGISTERS]; /* by DWARF number: 7 is the stack pointer, 16 the PC */
    uint64_t loop[CRASH_LOOP];           /* of a hang: instructions of the top frame, or 0 */
    struct view stack;                   /* memory from the stack pointer up */
    struct view maps;                    /* the text of /proc/PID/maps */
    struct view report;                  /* a sanitizer's report, not symbolised, or a panic's */
    struct view output;                  /* the tail of standard output and error */
    struct process_name process;
};

struct result {
    enum outcome outcome;
    int exit_status;                 /* OUTCOME_EXITED and OUTCOME_SERVER_FAILED */
    const struct crash *crash;       /* for a bad outcome, else NULL */
    const struct step_result *steps; /* the steps that began, with the fatal one last */
    size_t step_count;
    uint64_t elapsed_ns;
};

/* Adds copies of the steps of `part` to `whole`, which takes on its outcome. `whole` starts zeroed,
 * grows only in this way, and lasts until the arena is reset. */
void result_append(struct result *whole, const struct result *part, struct arena *memory);

/* The result without its first steps. It shares all that it points to. */
struct result result_after(struct result result, size_t steps);

/* The first notice of that monitor, or NULL. */
const struct notice *result_find_notice(const struct result *result, enum monitor monitor);
const struct notice *step_result_find_notice(const struct step_result *step, enum monitor monitor);

/* Takes a notice of MONITOR_FAULT_SITES. Returns false after its last sound entry. */
MUST_USE bool notice_fault_site(const struct notice *notice, size_t index, struct fault_site *site);

/* What MONITOR_COSTS has noted of the step, or 0. */
uint64_t step_result_cost(const struct step_result *step, enum cost_number number);

/* The copy lasts until the arena is reset. */
struct crash *crash_copy(const struct crash *crash, struct arena *memory);

/* Over all its steps. */
uint64_t result_skipped_ms(const struct result *result);

/* Replaces the replies of `count` steps with the result's. Steps that never began get none. */
void result_record_replies(const struct result *result, struct step *steps, size_t count);
