/* The process that runs a live target from inside its sandbox, and what it tells the fuzzer. It is
 * a fork of the fuzzer, so both sides agree on these layouts. */
#pragma once

#include "exec/ptrace/live.h"

enum {
    AGENT_FD = 3,
    AGENT_MAX_REPLIES = 256,
    AGENT_MAX_REPLY_BYTES = 1 << 20, /* of one step; the rest is read and dropped */
    AGENT_MAX_STACK = 64 << 10,
    AGENT_MAX_MAPS = 4 << 20,
};

/* Followed by the step's data. */
struct agent_order {
    bool restarts; /* and takes no step */
    enum step_kind kind;
    struct live_manner manner;
    uint8_t connection;
    uint32_t wait_ms;
    uint32_t timeout_ms;
    struct endpoint to; /* zeroed for the main listener */
    uint32_t len;
};

enum agent_start {
    AGENT_READY,
    AGENT_FILES_CHANGED, /* no restart here would be a clean one */
    AGENT_CANNOT_TRACE,
    AGENT_CRASHED,
    AGENT_EXITED,
    AGENT_SILENT,
};

/* The answer to the start, and to a restart. */
struct agent_greeting {
    enum agent_start start;
    int detail;              /* errno, the signal or the wait status */
    uint8_t managed;         /* see struct tasks */
    struct endpoint dialled; /* where the target tried to connect, or zeroed */
    uint32_t listener_count;
    struct endpoint listeners[TARGET_MAX_LISTENERS];
};

/* The answer to a step. Followed by the features, the bytes of the replies, the stack and the
 * maps. */
struct agent_report {
    enum outcome outcome;
    int exit_status;
    bool delivered;
    uint32_t feature_count;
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

struct agent_setup {
    struct executor_config config;
    struct live_map *map; /* may be NULL */
};

struct process_config;

/* Serves orders on AGENT_FD until that closes. `setup` is a struct agent_setup. */
NORETURN void agent_run(const struct process_config *process, const void *setup);
