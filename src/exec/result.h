/* What came of a case. Sizes and enums here are checked; the bytes are the target's own. */
#pragma once

#include "talk/talk.h"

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
    OUTCOME_UNREACHABLE, /* a step needs the listener that following a fork left behind */
    OUTCOME_SKIPPED,     /* not run: the batch ended early, as after a hang or many crashes */
};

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

struct reply_view {
    enum reply_kind kind;
    uint8_t connection;
    struct view data;
};

struct step_result {
    bool delivered;      /* false when the step's connection was already gone */
    bool has_state;      /* the target has called backtalk_state() */
    uint64_t state;      /* with this value last */
    uint32_t work;       /* a measure of cost that repeats exactly, unlike time */
    uint32_t skipped_ms; /* of the target's sleeps and time-outs, by a virtual clock */
    const struct reply_view *replies;
    size_t reply_count;
    const uint32_t *features; /* ascending; the unknown ones, unless CASE_ALL_FEATURES */
    size_t feature_count;
    const struct comparison *comparisons; /* with CASE_COMPARISONS */
    size_t comparison_count;
};

enum { CRASH_REGISTERS = 17, CRASH_LOOP = 61 };

/* Where a target stood when it crashed, hung or ran out of memory. Any view may be empty. */
struct crash {
    int signal; /* 0 for none; a sanitizer ends with SIGABRT */
    uint64_t fault_address;
    uint64_t registers[CRASH_REGISTERS]; /* by DWARF number: 7 is the stack pointer, 16 the PC */
    uint64_t loop[CRASH_LOOP];           /* of a hang: instructions of the top frame, or 0 */
    struct view stack;                   /* memory from the stack pointer up */
    struct view maps;                    /* the text of /proc/PID/maps */
    struct view report;                  /* what a sanitizer wrote, not symbolised */
    struct view output;                  /* the tail of standard output and error */
};

struct result {
    enum outcome outcome;
    int exit_status;                 /* OUTCOME_EXITED */
    const struct crash *crash;       /* for the three bad outcomes, else NULL */
    const struct step_result *steps; /* the steps that began, with the fatal one last */
    size_t step_count;
    uint64_t elapsed_ns;
};
