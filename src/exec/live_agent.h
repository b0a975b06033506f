/* The process that runs a live target from inside its sandbox, and what it tells the fuzzer. It is
 * a fork of the fuzzer, so both sides agree on these layouts. */
#pragma once

#include "exec/live.h"

enum {
    AGENT_FD = 3,
    AGENT_MAX_REPLIES = 256,
    AGENT_MAX_REPLY_BYTES = 1 << 20, /* of one step; the rest is read and dropped */
    AGENT_MAX_STACK = 64 << 10,
    AGENT_MAX_MAPS = 4 << 20,
};

/* Followed by the step's data. */
struct agent_order {
    enum step_kind kind;
    enum live_patience patience;
    uint8_t connection;
    uint32_t wait_ms;
    struct endpoint to; /* zeroed for the main listener */
    uint32_t len;
};

/* Comes once the target has started, and then for each order. Followed by the bytes of the replies,
 * the stack and the maps. */
struct agent_report {
    char failure[256]; /* empty if there is none */
    enum outcome outcome;
    int exit_status;
    bool delivered;
    struct agent_reply {
        bool closed;
        uint8_t connection;
        uint32_t len;
    } replies[AGENT_MAX_REPLIES];
    uint32_t reply_count;
    uint32_t reply_bytes;

    int signal;
    uint64_t fault_address;
    uint64_t registers[CRASH_REGISTERS];
    uint32_t stack_len;
    uint32_t maps_len;
};

struct process_config;

/* Serves orders on AGENT_FD until that closes. `config` is the struct executor_config. */
NORETURN void agent_run(const struct process_config *process, const void *config);
