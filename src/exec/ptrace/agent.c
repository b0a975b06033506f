#include "exec/ptrace/agent.h"

#include "base/clock.h"
#include "base/file.h"
#include "exec/net/wire.h"
#include "exec/process/helpers.h"
#include "exec/ptrace/files.h"
#include "exec/ptrace/offers.h"
#include "exec/ptrace/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    START_MS = 20000,
    QUIET_START_MS = 3000,
    IDLER_NS = 50 * 1000 * 1000, /* of processor time in all that while */
    STEP_EXTRA_MS = 10000,
    SHORTEST_PAUSE_NS = 50000,
    LONGEST_PAUSE_NS = 5000000,
    PAUSE_PART = 8,          /* of the time waited so far, which bounds what a pause can waste */
    LOOK_EVERY_NS = 2000000, /* at least, while tasks keep stopping for us */
    SLOW_YIELD_NS = 1000000,
    SLOW_YIELD_WEIGHT = 4, /* against a quick one, since the target too may take that long */
    MOST_CROWDING = 12,
    CROWDED_FOR_NS = 1000 * 1000 * 1000,
    WEIGH_EVERY_MS = 2,
    STARTS_PER_SANDBOX = 2000, /* what the target writes as it starts piles up, as in a log */
};

struct agent {
    const struct process_config *process;
    struct executor_config config;
    struct gauge gauge;
    struct tasks tasks;
    struct helpers_watch helpers;
    int stops; /* readable when a task has stopped or ended */
    int crowding;
    uint64_t crowded_until_ns;

    struct changes changes;
    unsigned restarts;
    uint64_t fingerprint; /* of the files when the target was ready */
    uint64_t bytes;       /* of memory, as last weighed */
    uint64_t quickest_start_ns;
    struct ports first_ports;
    struct agent_greeting greeting;
    struct wires wires;
    struct offers offers;
    unsigned answered; /* a bit for each transport on which the target finds a peer anywhere */

    struct agent_report report;
    struct buf features, replies, evidence;
};

static bool is_for_fuzzing(const struct agent *agent) {
    return agent->gauge.map;
}

static void drain_stops(const struct agent *agent) {
    struct signalfd_siginfo info; /* there is never more than one */
    (void)!read(agent->stops, &info, sizeof info);
}

/* Ends early when a task stops, bytes come, or the fuzzer goes away. */
static void pause_for(const struct agent *agent, uint64_t ns) {
    struct pollfd events[2 + TALK_MAX_CONNECTIONS] = {{agent->stops, POLLIN, 0},
                                                      {AGENT_FD, POLLRDHUP, 0}};
    ns = MIN(ns, (uint64_t)LONGEST_PAUSE_NS);
    ppoll(events, 2 + wires_watch(&agent->wires, events + 2),
          &(struct timespec){.tv_nsec = (long)ns}, NULL);
    if (events[1].revents)
        _exit(0);
    if (events[0].revents)
        drain_stops(agent);
}

static uint64_t pause_after(uint64_t waited_ns) {
    return SHORTEST_PAUSE_NS + waited_ns / PAUSE_PART;
}

/* To sleep and be woken takes longer than the next stop does to come. But where others want this
 * processor, a yield hands them a whole turn. */
static void await_next_stop(struct agent *agent) {
    uint64_t now_ns = clock_now_ns();
    if (now_ns < agent->crowded_until_ns) {
        pause_for(agent, SHORTEST_PAUSE_NS);
        return;
    }
    sched_yield();
    bool was_slow = clock_now_ns() - now_ns > SLOW_YIELD_NS;
    agent->crowding = MAX(agent->crowding + (was_slow ? SLOW_YIELD_WEIGHT : -1), 0);
    if (agent->crowding > MOST_CROWDING) {
        agent->crowding = MOST_CROWDING;
        agent->crowded_until_ns = now_ns + CROWDED_FOR_NS;
    }
}

/* A look costs as much as several breakpoints, so while those keep coming there is none. */
static struct activity tend_and_look(struct agent *agent) {
    uint64_t now_ns = clock_now_ns(), end_ns = now_ns + LOOK_EVERY_NS, next_by_ns = 0;
    for (; now_ns < end_ns; now_ns = clock_now_ns()) {
        if (tasks_tend(&agent->tasks))
            next_by_ns = clock_now_ns() + SHORTEST_PAUSE_NS;
        else if (now_ns >= next_by_ns)
            break;
        await_next_stop(agent);
    }
    struct activity activity = tasks_look(&agent->tasks);
    if (helpers_busy(agent->process->keeper, &agent->helpers))
        activity.busy = activity.awake = true;
    return activity;
}

static void on_call(void *owner, const struct port *destination) {
    struct agent *agent = owner;
    const struct endpoint *to = &destination->endpoint;
    struct endpoint *dialled = &agent->greeting.dialled;
    /* Every program tries the local sockets of services such as the log. */
    bool is_peer =
        agent->config.port.transport == TRANSPORT_UNIX || to->transport != TRANSPORT_UNIX;
    bool is_main = is_peer && endpoint_matches(&agent->config.port, to);
    if ((agent->config.client && is_main) || (agent->answered & 1U << to->transport))
        offers_expect(&agent->offers, destination);
    /* A name is looked up by datagram first. */
    if (agent->tasks.starting && is_main && dialled->transport != TRANSPORT_TCP)
        *dialled = *to;
}

typedef VEC(pid_t) pids;

/* `holders`, unless NULL, gets the processes that have a socket, unlike a wrapper script. */
static void list_ports(const struct agent *agent, struct ports *ports, pids *holders) {
    ports->list.len = 0;
    VEC_EACH (task, &agent->tasks.list)
        if (task->id == task->process && ports_add(ports, task->id) && holders)
            VEC_PUSH(holders, task->id);
}

static void publish(struct agent_greeting *greeting, const struct endpoint *endpoint) {
    for (size_t i = 0; i < greeting->listener_count; i++)
        if (endpoint_matches(&greeting->listeners[i], endpoint))
            return;
    if (greeting->listener_count < TARGET_MAX_LISTENERS)
        greeting->listeners[greeting->listener_count++] = *endpoint;
}

/* What was loaded or executed during a step is measured from the next one on. */
static void survey_new_code(struct agent *agent) {
    struct ports ports = {0};
    VEC_EACH (task, &agent->tasks.list) {
        if (task->has_new_code && is_for_fuzzing(agent) && ports_add(&ports, task->id))
            gauge_survey(&agent->gauge, task->id);
        task->has_new_code = false;
    }
    VEC_FREE(&ports.list);
}

/* Returns whether the target is ready for a conversation. */
static bool take_stock(struct agent *agent) {
    struct agent_greeting *greeting = &agent->greeting;
    pids holders = {0};
    list_ports(agent, &agent->first_ports, &holders);
    const struct port *main = ports_choose(&agent->first_ports, &agent->config.port);
    bool ready = agent->config.client ? offers_pending(&agent->offers) : main != NULL;
    greeting->listener_count = 0;
    if (ready)
        publish(greeting, agent->config.client ? &greeting->dialled : &main->endpoint);
    VEC_EACH (port, &agent->first_ports.list)
        publish(greeting, &port->endpoint);
    if (ready) {
        gauge_choose_source(&agent->gauge, holders.items, holders.len, agent->tasks.managed);
        agent->bytes = tasks_weigh(&agent->tasks);
        survey_new_code(agent);
    }
    VEC_FREE(&holders);
    return ready;
}

static enum agent_start await_ready(struct agent *agent) {
    struct tasks *tasks = &agent->tasks;
    uint64_t began_ns = clock_now_ns(), stirred_ns = began_ns;
    for (bool stirred = true;;) {
        struct activity activity = tend_and_look(agent);
        uint64_t now_ns = clock_now_ns(), waited_ms = (now_ns - began_ns) / 1000000;
        agent->greeting.detail = tasks->stricken ? tasks->fatal_signal : tasks->wait_status;
        if (tasks->stricken)
            return AGENT_CRASHED;
        if (tasks->list.len == 0)
            return AGENT_EXITED;
        if (activity.busy || (stirred && is_for_fuzzing(agent) && tasks_hurry(tasks, false))) {
            stirred = true;
            stirred_ns = now_ns;
        } else if (stirred && take_stock(agent)) {
            agent->quickest_start_ns =
                MIN(agent->quickest_start_ns ?: UINT64_MAX, now_ns - began_ns);
            return AGENT_READY;
        } else {
            stirred = false;
        }
        bool idles = !activity.awake && activity.most_ns < IDLER_NS;
        bool knocks = agent->greeting.dialled.transport && !agent->config.client;
        if (waited_ms > (knocks || idles ? QUIET_START_MS : START_MS) ||
            (now_ns - stirred_ns) / 1000000 > QUIET_START_MS)
            return AGENT_SILENT;
        /* Each look takes time from the target, which cannot be ready much sooner than ever. */
        uint64_t soonest_ns = began_ns + agent->quickest_start_ns / 8 * 7;
        if (activity.awake || !stirred)
            pause_for(agent,
                      MAX(pause_after(now_ns - began_ns), soonest_ns - MIN(soonest_ns, now_ns)));
    }
}

static enum agent_start start(struct agent *agent) {
    agent->greeting = (struct agent_greeting){0};
    gauge_begin_start(&agent->gauge);
    agent->answered = 0;
    if (!tasks_start(&agent->tasks, agent->process, agent->config.seed)) {
        agent->greeting.detail = errno;
        return AGENT_CANNOT_TRACE;
    }
    enum agent_start outcome = await_ready(agent);
    agent->tasks.starting = false;
    agent->fingerprint = files_fingerprint(&agent->changes);
    return outcome;
}

static enum agent_start restart(struct agent *agent) {
    wires_cut(&agent->wires);
    tasks_kill(&agent->tasks);
    bool changed = files_fingerprint(&agent->changes) != agent->fingerprint;
    offers_withdraw(&agent->offers);
    changed |= agent->changes.root >= 0 && ++agent->restarts == STARTS_PER_SANDBOX;
    if (changed)
        return AGENT_FILES_CHANGED;
    enum agent_start outcome = start(agent);
    if (outcome == AGENT_READY || !agent->tasks.origin.held)
        return outcome;
    origin_give_up(&agent->tasks.origin);
    tasks_kill(&agent->tasks);
    return start(agent);
}

static bool was_there_at_first(const struct agent *agent, const struct port *port) {
    VEC_EACH (first, &agent->first_ports.list)
        if (first->inode == port->inode)
            return true;
    return false;
}

/* A port that the target picks is another in each run, so the newest stands in for a missing one.
 */
static const struct port *find_port(const struct agent *agent, const struct ports *ports,
                                    const struct endpoint *to) {
    bool named = to->port || to->transport;
    const struct port *exact = ports_choose(ports, named ? to : agent->greeting.listeners);
    if (!named || to->transport == TRANSPORT_UNIX || (to->port && exact))
        return exact;
    const struct port *newest = NULL;
    VEC_EACH (port, &ports->list)
        if (endpoint_matches(&(struct endpoint){.transport = to->transport}, &port->endpoint) &&
            !was_there_at_first(agent, port) && (!newest || port->inode > newest->inode))
            newest = port;
    return newest ? newest : exact;
}

static void dial(struct agent *agent, const struct agent_order *order) {
    struct ports ports = {0};
    /* In the sandbox, nobody else can have taken the main listener's place. */
    bool is_known = agent->process->sandbox && !order->to.port && !order->to.transport;
    if (!is_known)
        list_ports(agent, &ports, NULL);
    const struct port *port = find_port(agent, is_known ? &agent->first_ports : &ports, &order->to);
    if (port)
        wires_dial(&agent->wires, order->connection, port, agent->process->sandbox);
    else
        wires_refuse(&agent->wires, order->connection);
    VEC_FREE(&ports.list);
}

static void act(struct agent *agent, const struct agent_order *order, struct view data) {
    bool opens = order->kind == STEP_OPEN;
    bool accepts = order->kind == STEP_ACCEPT ||
                   (opens && agent->config.client && !order->to.port && !order->to.transport);
    wires_begin_step(&agent->wires, order->kind, order->connection, data);
    int fd = accepts ? offers_take(&agent->offers) : -1;
    if (fd >= 0)
        wires_adopt(&agent->wires, order->connection, fd);
    else if (opens && accepts)
        wires_refuse(&agent->wires, order->connection);
    else if (opens)
        dial(agent, order);
}

/* Returns whether the target has met its end. */
static bool judge(struct agent *agent, struct activity activity, bool too_large) {
    struct agent_report *report = &agent->report;
    struct tasks *tasks = &agent->tasks;
    report->outcome = tasks->stricken        ? OUTCOME_CRASHED
                      : tasks->list.len == 0 ? OUTCOME_EXITED
                      : too_large            ? OUTCOME_OUT_OF_MEMORY
                      : activity.most_ns / 1000000 >= agent->config.timeout_ms ? OUTCOME_HUNG
                                                                               : OUTCOME_IDLE;
    int status = tasks->wait_status;
    report->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (report->outcome >= OUTCOME_CRASHED)
        tasks_examine(tasks, tasks->stricken ? tasks->stricken : activity.busiest, report,
                      &agent->evidence);
    return report->outcome != OUTCOME_IDLE;
}

static uint64_t patience_ms(const struct agent *agent, const struct agent_order *order) {
    bool waits = order->manner.awaits_reply && agent->report.reply_count == 0;
    return waits ? EXECUTOR_REPLY_PATIENCE_MS : 0;
}

/* Loopback delivers within the call that sends, so by then a task that waited for it is awake. */
static void settle(struct agent *agent, const struct agent_order *order, uint64_t most_bytes) {
    uint64_t began_ns = clock_now_ns(), weighed_ms = 0;
    uint64_t longest_ms = order->wait_ms + 4 * (uint64_t)agent->config.timeout_ms + STEP_EXTRA_MS;
    for (;;) {
        bool moved = wires_pump(&agent->wires);
        struct activity activity = tend_and_look(agent);
        moved |= wires_pump(&agent->wires);
        uint64_t waited_ns = clock_now_ns() - began_ns, waited_ms = waited_ns / 1000000;
        bool idle =
            !moved && !activity.busy &&
            !(is_for_fuzzing(agent) && tasks_hurry(&agent->tasks, agent->report.reply_count == 0));
        bool weighs = idle || waited_ms >= weighed_ms + WEIGH_EVERY_MS;
        if (weighs) {
            weighed_ms = waited_ms;
            agent->bytes = tasks_weigh(&agent->tasks);
        }
        if (judge(agent, activity, agent->bytes > most_bytes)) {
            wires_pump(&agent->wires);
            return;
        }
        if ((idle && waited_ms >= order->wait_ms + patience_ms(agent, order)) ||
            waited_ms >= longest_ms)
            return;
        if (!moved && (activity.awake || idle)) /* else the next look may tell at once */
            pause_for(agent, pause_after(waited_ns));
    }
}

static void tell(struct view bytes) {
    if (!file_write_all(AGENT_FD, bytes))
        _exit(0);
}

/* As under the runtime, a stream that the target opens succeeds, and is reset if the target seems
 * stuck on it. But no time-out can be skipped here, so what is opened before the greeting, and
 * datagrams, find a peer only if the conversation will accept one. */
static void choose_answers(struct agent *agent, const struct agent_order *order, bool was_silent) {
    bool accepts = order->manner.answers || order->kind == STEP_ACCEPT;
    agent->answered = (accepts || order->kind != STEP_OPEN) << TRANSPORT_TCP;
    agent->answered |= (unsigned)accepts << TRANSPORT_UDP;
    if (was_silent && !accepts && !agent->config.client && order->kind != STEP_WAIT)
        offers_withdraw(&agent->offers);
}

static void run_step(struct agent *agent, const struct agent_order *order, struct view data) {
    bool was_silent = !agent->report.reply_count;
    agent->report = (struct agent_report){0};
    agent->features.len = agent->replies.len = agent->evidence.len = 0;
    agent->config.timeout_ms = order->timeout_ms;
    choose_answers(agent, order, was_silent);
    uint64_t most_bytes = agent->bytes + agent->config.memory_bytes;

    gauge_begin_step(&agent->gauge, order->manner.features);
    tasks_mark(&agent->tasks);
    act(agent, order, data);
    settle(agent, order, most_bytes);
    agent->report.feature_count = (uint32_t)gauge_end_step(&agent->gauge, &agent->features);
    survey_new_code(agent);

    struct buf *packet = &agent->features; /* in one piece, or each would wake the fuzzer */
    memcpy(buf_splice(packet, 0, 0, sizeof agent->report), &agent->report, sizeof agent->report);
    buf_add(packet, buf_view(&agent->replies));
    buf_add(packet, buf_view(&agent->evidence));
    tell(buf_view(packet));
}

/* Tasks must be tended between steps too, or one that got a signal would stay stopped. */
static void take(struct agent *agent, void *into, size_t len) {
    while (len) {
        struct pollfd events[] = {{AGENT_FD, POLLIN, 0}, {agent->stops, POLLIN, 0}};
        poll(events, COUNT_OF(events), -1);
        if (events[1].revents) {
            drain_stops(agent);
            tasks_tend(&agent->tasks);
        }
        ssize_t got = events[0].revents ? read(AGENT_FD, into, len) : 0;
        if (events[0].revents && got <= 0)
            _exit(0);
        into = (char *)into + got;
        len -= (size_t)got;
    }
}

static void greet(struct agent *agent, enum agent_start start) {
    agent->greeting.start = start;
    agent->greeting.managed = agent->tasks.managed;
    tell(view_of(&agent->greeting, sizeof agent->greeting));
}

static void set_up(struct agent *agent, const struct process_config *process,
                   const struct agent_setup *setup) {
    *agent = (struct agent){
        .process = process,
        .config = setup->config,
        .gauge = {setup->map, &agent->config},
        .tasks = {&agent->gauge, setup->map != NULL, on_call, agent},
        .wires = {.report = &agent->report, .bytes = &agent->replies},
        .offers.anywhere = process->sandbox,
        /* A helper that runs changes files at its own pace, and may take seconds to start. */
        .changes.root =
            process->sandbox && !helpers_run(process->keeper) ? files_open_changes() : -1,
    };
    if (process->sandbox)
        offers_claim_all_addresses();
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    agent->stops = signalfd(-1, &blocked, SFD_NONBLOCK | SFD_CLOEXEC);
    sigfillset(&blocked); /* a server may signal everyone that it can */
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    fcntl(AGENT_FD, F_SETFD, FD_CLOEXEC);
    mallopt(M_TRIM_THRESHOLD, 16 << 20); /* or the heap would shrink and grow in each case */
    prctl(PR_SET_NAME, "bt-agent");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_TIMERSLACK, SHORTEST_PAUSE_NS / 4);
}

void agent_run(const struct process_config *process, const void *setup) {
    struct agent *agent = NEW(struct agent);
    set_up(agent, process, setup);
    greet(agent, start(agent));
    for (struct buf data = {0};; data.len = 0) {
        struct agent_order order;
        take(agent, &order, sizeof order);
        take(agent, buf_extend(&data, order.len), order.len);
        if (order.restarts)
            greet(agent, restart(agent));
        else
            run_step(agent, &order, buf_view(&data));
    }
}
