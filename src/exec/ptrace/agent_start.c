/* Starts the target, and waits until it is ready for a conversation or never will be.
 *
 * A server may compute or sleep for long before it listens, and one that never listens should be
 * refused soon. So the wait goes on for as long as the target works, or waits for a time that we
 * can see the end of. */
#include "base/clock.h"
#include "exec/ptrace/agent_state.h"

#include <errno.h>
#include <sys/wait.h>

enum {
    QUIET_MS = 3000,    /* of sleep, with nothing due that would end it */
    WORK_MS = 250,      /* of being awake, which is more than a loop's tick takes */
    TICKING_MS = 10000, /* of timed waits, one after another, with no such work between */
    AFTER_WAIT_MS = 1000,
    SLEEP_BEFORE_ACCEPT_MS = 1000, /* a shorter one is a loop that polls for clients */
    MOST_CUT_ROUNDS = 1000,
    CLIENT_ATTEMPTS = 3,       /* to connect, after which it is more likely a client */
    STARTS_PER_SANDBOX = 2000, /* what the target writes as it starts piles up, as in a log */
};

struct start_progress {
    uint64_t began_ms;
    uint64_t latest_ms; /* the deadline, even for a target that is still working */
    uint64_t asleep_ms; /* when all were last seen asleep */
    uint64_t worked_ms; /* when it was last seen to work */
    uint64_t give_up_ms;
    unsigned cut_rounds;
};

static void publish(struct agent_greeting *greeting, const struct endpoint *endpoint) {
    for (size_t i = 0; i < greeting->listener_count; i++)
        if (endpoint_matches(&greeting->listeners[i], endpoint))
            return;
    if (greeting->listener_count < TARGET_MAX_LISTENERS)
        greeting->listeners[greeting->listener_count++] = *endpoint;
}

static const struct port *main_listener(const struct agent *agent) {
    return agent->config.client ? NULL : ports_choose(&agent->first_ports, &agent->config.port);
}

/* Returns whether the target listens where it should, or as a client has connected. */
static bool list_listeners(struct agent *agent, pid_list *holders) {
    struct agent_greeting *greeting = &agent->greeting;
    agent_list_ports(agent, &agent->first_ports, holders);
    const struct port *main = main_listener(agent);
    bool found = main || (agent->config.client && upstreams_pending(&agent->upstreams));
    greeting->misses_neighbour =
        main && agent->config.interfaces.send_to.family &&
        !neighbour_aim(&agent->connections.neighbour, main, &(struct net_address){0});
    greeting->listener_count = 0;
    if (found)
        publish(greeting, main ? &main->endpoint : &greeting->dialled);
    VEC_EACH (port, &agent->first_ports.list)
        publish(greeting, &port->endpoint);
    return found;
}

/* A server may listen at once, and then sleep before it accepts anyone. */
static bool sleeps_before_accepting(const struct agent *agent,
                                    const struct start_progress *progress) {
    bool sleeps = false;
    VEC_EACH (task, &agent->tracer.tasks.all) {
        const struct thread_wait *wait = &task->wait;
        if (wait->kind == WAIT_INPUT || wait->kind == WAIT_READ)
            return false;
        sleeps |= wait->kind == WAIT_SLEEP && wait->timeout_ms > SLEEP_BEFORE_ACCEPT_MS &&
                  clock_now_ms() + wait->timeout_ms < progress->began_ms + TICKING_MS + QUIET_MS;
    }
    return sleeps && agent->config.unaltered;
}

static bool become_ready(struct agent *agent, const struct start_progress *progress) {
    struct tracer *tracer = &agent->tracer;
    pid_list holders = {0};
    bool ready = list_listeners(agent, &holders) && !sleeps_before_accepting(agent, progress);
    if (ready) {
        tracer_end_start(tracer, main_listener(agent));
        sleeps_end_start(&tracer->tasks);
        deadlock_end_start(&agent->deadlocks, &tracer->tasks);
        ptrace_coverage_choose_source(&tracer->coverage, holders.items, holders.len,
                                      tracer->is_virtual_machine);
        agent->memory_bytes = memory_measure(&tracer->memory, &tracer->tasks);
        agent_cover_new_code(agent);
    }
    VEC_FREE(&holders);
    return ready;
}

/* The longest of the waits after which the target may go on with its start, or 0. The time-outs of
 * a server that listens already are those of its main loop. */
static uint64_t longest_wait_ms(const struct agent *agent) {
    bool listens = agent->greeting.listener_count;
    uint64_t longest_ms = listens ? 0 : timers_next_ms(&agent->tracer.timers);
    if (longest_ms > AGENT_LONGEST_START_MS)
        longest_ms = 0;
    VEC_EACH (task, &agent->tracer.tasks.all) {
        const struct thread_wait *wait = &task->wait;
        bool sleeps = wait->kind == WAIT_SLEEP;
        /* A sleep that is left after all our cuts is a loop, which at best watches the clock. */
        uint64_t most_ms = sleeps && !agent->config.unaltered ? QUIET_MS : AGENT_LONGEST_START_MS;
        if (wait->timed && wait->timeout_ms <= most_ms && (sleeps || !listens))
            longest_ms = MAX(longest_ms, MAX(wait->timeout_ms, (uint64_t)1));
    }
    return longest_ms;
}

/* An unaltered target has shown that it starts when it was fuzzed, so it gets all the time. */
static void allow_for_waits(const struct agent *agent, struct start_progress *progress) {
    uint64_t now_ms = clock_now_ms(), wait_ms = longest_wait_ms(agent);
    bool seems_a_client = agent->calls_out >= CLIENT_ATTEMPTS && !agent->config.client;
    bool only_ticks = !agent->config.unaltered && now_ms > progress->worked_ms + TICKING_MS;
    if (wait_ms && !seems_a_client && !only_ticks)
        progress->give_up_ms = MAX(progress->give_up_ms, now_ms + wait_ms + AFTER_WAIT_MS);
}

/* Returns whether to give up. */
static bool note_activity(struct start_progress *progress, struct activity activity) {
    uint64_t now_ms = clock_now_ms();
    if (!activity.awake) {
        progress->asleep_ms = now_ms;
    } else if (now_ms > progress->asleep_ms + WORK_MS) {
        progress->worked_ms = now_ms;
        progress->give_up_ms = MAX(progress->give_up_ms, now_ms + QUIET_MS);
    }
    return now_ms > progress->latest_ms || (now_ms > progress->give_up_ms && !activity.awake);
}

static bool has_ended(struct agent *agent) {
    const struct tracer *tracer = &agent->tracer;
    bool crashed = !verdict_is_open(&tracer->verdict);
    agent->greeting.wait_status =
        crashed ? W_EXITCODE(0, tracer->verdict.evidence.position.signal) : tracer->wait_status;
    return crashed || tracer->tasks.all.len == 0;
}

static enum agent_start await_ready(struct agent *agent) {
    struct task_list *tasks = &agent->tracer.tasks;
    bool cuts = !agent->config.unaltered;
    uint64_t began_ns = clock_now_ns(), began_ms = began_ns / 1000000;
    uint64_t longest_ms =
        MIN(agent->config.start_ms ?: UINT64_MAX, (uint64_t)AGENT_LONGEST_START_MS);
    struct start_progress progress = {.began_ms = began_ms,
                                      .latest_ms = began_ms + longest_ms,
                                      .asleep_ms = began_ms,
                                      .worked_ms = began_ms,
                                      .give_up_ms = began_ms + QUIET_MS};
    for (bool has_run = true;;) {
        struct activity activity = agent_look(agent);
        uint64_t now_ns = clock_now_ns();
        if (has_ended(agent))
            return AGENT_ENDED;
        has_run |= activity.busy;
        if (has_run && !activity.busy && tasks_read_waits(tasks) &&
            !(cuts && sleeps_cut(&agent->sleeps, tasks, false))) {
            if (become_ready(agent, &progress)) {
                agent->quickest_start_ns =
                    MIN(agent->quickest_start_ns ?: UINT64_MAX, now_ns - began_ns);
                return AGENT_READY;
            }
            has_run = cuts && progress.cut_rounds++ < MOST_CUT_ROUNDS &&
                      sleeps_cut_all(&agent->sleeps, tasks);
            if (!has_run)
                allow_for_waits(agent, &progress);
        }
        if (note_activity(&progress, activity))
            return AGENT_SILENT;
        /* Each look takes time from the target, which cannot be ready much sooner than ever. */
        uint64_t soonest_ns = began_ns + agent->quickest_start_ns / 8 * 7;
        uint64_t until_soonest_ns = soonest_ns - MIN(soonest_ns, now_ns);
        if (activity.awake || !has_run)
            agent_pause(agent, MAX(agent_pause_after(now_ns - began_ns), until_soonest_ns));
    }
}

enum agent_start agent_start(struct agent *agent) {
    agent->greeting = (struct agent_greeting){0};
    agent->answered = agent->calls_out = 0;
    if (!tracer_start(&agent->tracer, agent->process, agent->config.seed)) {
        agent->greeting.error_number = errno;
        return AGENT_CANNOT_TRACE;
    }
    enum agent_start outcome = await_ready(agent);
    agent->fingerprint = file_changes_fingerprint(&agent->changes);
    return outcome;
}

enum agent_start agent_restart(struct agent *agent) {
    struct tracer *tracer = &agent->tracer;
    connections_cut(&agent->connections);
    tracer_kill(tracer);
    bool changed = file_changes_fingerprint(&agent->changes) != agent->fingerprint;
    upstreams_withdraw(&agent->upstreams);
    if (changed || (agent->changes.root >= 0 && tracer->starts >= STARTS_PER_SANDBOX))
        return AGENT_FILES_CHANGED;
    enum agent_start outcome = agent_start(agent);
    if (outcome == AGENT_READY || !tracer->fork_server.held)
        return outcome;
    fork_server_give_up(&tracer->fork_server);
    tracer_kill(tracer);
    return agent_start(agent);
}
