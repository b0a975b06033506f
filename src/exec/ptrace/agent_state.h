/* What the parts of the agent share: agent.c talks to the fuzzer and watches the target,
 * agent_start.c starts it, and agent_step.c plays a step. */
#pragma once

#include "exec/process/helpers.h"
#include "exec/process/proc.h"
#include "exec/ptrace/agent.h"
#include "exec/ptrace/deadlock.h"
#include "exec/ptrace/file_changes.h"
#include "exec/ptrace/sleeps.h"
#include "exec/ptrace/tracer.h"
#include "exec/ptrace/upstreams.h"

struct agent {
    const struct process_config *process;
    struct executor_config config;
    struct tracer tracer;
    struct sleep_cutter sleeps;
    struct deadlock_detector deadlocks;
    struct helpers_watch helpers;

    /* For waiting */
    int stops;       /* readable when a task has stopped or ended */
    int slow_yields; /* a score, which rises while others want this processor */
    uint64_t no_yield_until_ns;

    /* Of the last start */
    struct agent_greeting greeting;
    struct ports first_ports;
    unsigned calls_out; /* TCP connections that the target tried to open */
    uint64_t quickest_start_ns;
    struct file_changes changes;
    uint64_t fingerprint; /* of the files when the target was ready */

    /* Of the conversation */
    struct connections connections;
    struct upstreams upstreams;
    unsigned answered;     /* a bit for each transport on which the target finds a peer anywhere */
    uint64_t memory_bytes; /* as last measured */
    struct agent_report report;
    struct buf features, replies;
};

/* Handles the stops that are due, and tells what the target and its helpers are doing. */
struct activity agent_look(struct agent *agent);

/* Ends early when a task stops, bytes come, or the fuzzer goes away. */
void agent_pause(const struct agent *agent, uint64_t ns);
/* A pause that is small beside the time waited so far, which bounds what it can waste. */
uint64_t agent_pause_after(uint64_t waited_ns);

/* `holders`, unless NULL, gets the processes that have a socket, unlike a wrapper script. */
void agent_list_ports(const struct agent *agent, struct ports *ports, pid_list *holders);

/* Has code that was executed or loaded since the last call measured from the next step on. */
void agent_cover_new_code(struct agent *agent);

/* These fill in the greeting, but for what they return. */
enum agent_start agent_start(struct agent *agent);
enum agent_start agent_restart(struct agent *agent);

/* Fills in the report, the features and the replies. The rest is in the tracer's verdict. */
void agent_step(struct agent *agent, const struct agent_order *order, struct view data);
