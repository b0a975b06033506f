#include "exec/live_agent.h"

#include "base/clock.h"
#include "base/file.h"
#include "exec/live_ports.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    START_MS = 20000,
    PATIENCE_MS = 3000, /* for a reply or a fault, once the target sleeps */
    AFTERMATH_MS = 300, /* for a fault after the reply */
    STEP_EXTRA_MS = 10000,
    FIRST_PAUSE_US = 50,
    LONGEST_PAUSE_US = 5000,
    CHUNK = 64 << 10,
    DEFAULT_TIMEOUT_MS = 1000,
};

#define DEFAULT_MEMORY_BYTES (UINT64_C(2) << 30)

struct link {
    int fd; /* -1 while closed */
    bool stream;
    bool at_end;
};

struct agent {
    const struct executor_config *config;
    struct tasks tasks;
    int stops; /* readable when a task has stopped or ended */
    struct endpoint listener;
    struct link links[TALK_MAX_CONNECTIONS + 1];

    /* The step under way. */
    struct view unsent;
    uint8_t sending_on;
    struct agent_report report;
    struct buf tail;
};

static void add_reply(struct agent *agent, uint8_t connection, bool closed, struct view data) {
    struct agent_report *report = &agent->report;
    struct agent_reply *last =
        report->reply_count ? &report->replies[report->reply_count - 1] : NULL;
    bool joins =
        last && !closed && last->connection == connection && agent->links[connection].stream;
    if (!joins && report->reply_count == AGENT_MAX_REPLIES)
        return;
    if (!joins)
        *(last = &report->replies[report->reply_count++]) =
            (struct agent_reply){.closed = closed, .connection = connection};
    data = view_slice(data, 0, AGENT_MAX_REPLY_BYTES - report->reply_bytes);
    buf_add(&agent->tail, data);
    last->len += (uint32_t)data.len;
    report->reply_bytes += (uint32_t)data.len;
}

/* Returns whether anything came. */
static bool receive(struct agent *agent, uint8_t connection) {
    static uint8_t chunk[CHUNK];
    struct link *link = &agent->links[connection];
    if (link->fd < 0 || link->at_end)
        return false;
    ssize_t got = recv(link->fd, chunk, sizeof chunk, 0);
    if (got < 0 && errno == EAGAIN)
        return false;
    /* A delayed acknowledgement would hold back the server's next small write. */
    setsockopt(link->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    link->at_end = got < 0 || (got == 0 && link->stream);
    add_reply(agent, connection, link->at_end, view_of(chunk, got > 0 ? (size_t)got : 0));
    return true;
}

/* Returns whether anything went. */
static bool transmit(struct agent *agent) {
    const struct link *link = &agent->links[agent->sending_on];
    if (!agent->sending_on || link->fd < 0)
        return false;
    ssize_t sent = send(link->fd, agent->unsent.data, agent->unsent.len, MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN)
        return false;
    agent->report.delivered |= sent >= 0;
    agent->unsent = view_slice(agent->unsent, (size_t)sent, SIZE_MAX);
    if (agent->unsent.len == 0)
        agent->sending_on = 0;
    return true;
}

/* Ends early when a task stops, or the fuzzer goes away. */
static void pause_us(const struct agent *agent, long us) {
    struct pollfd events[] = {{agent->stops, POLLIN, 0}, {AGENT_FD, POLLRDHUP, 0}};
    ppoll(events, COUNT_OF(events), &(struct timespec){.tv_nsec = us * 1000}, NULL);
    if (events[1].revents)
        _exit(0);
    for (struct signalfd_siginfo info; read(agent->stops, &info, sizeof info) > 0;)
        continue;
}

static void end_with(struct agent *agent, enum outcome outcome, pid_t culprit) {
    agent->report.outcome = outcome;
    agent->report.exit_status = agent->tasks.exit_status;
    if (culprit)
        tasks_examine(&agent->tasks, culprit, &agent->report, &agent->tail);
}

/* Returns whether the target has met its end. */
static bool judge(struct agent *agent, struct activity activity, uint64_t bytes_before) {
    const struct executor_config *config = agent->config;
    uint64_t timeout_ms = config->timeout_ms ? config->timeout_ms : DEFAULT_TIMEOUT_MS;
    uint64_t memory = config->memory_bytes ? config->memory_bytes : DEFAULT_MEMORY_BYTES;
    if (agent->tasks.stricken)
        end_with(agent, OUTCOME_CRASHED, agent->tasks.stricken);
    else if (agent->tasks.list.len == 0)
        end_with(agent, OUTCOME_EXITED, 0);
    else if (activity.bytes > bytes_before + memory)
        end_with(agent, OUTCOME_OUT_OF_MEMORY, activity.busiest);
    else if (activity.most_ns / 1000000 >= timeout_ms)
        end_with(agent, OUTCOME_HUNG, activity.busiest);
    return agent->report.outcome != OUTCOME_IDLE;
}

static uint64_t patience_ms(const struct agent *agent, const struct agent_order *order) {
    if (order->patience != LIVE_UNTIL_IDLE && agent->report.reply_count == 0)
        return PATIENCE_MS;
    return order->patience == LIVE_UNTIL_FAULT ? AFTERMATH_MS : 0;
}

/* Loopback delivers within the call that sends, so by then a task that waited for it is awake. */
static void settle(struct agent *agent, const struct agent_order *order, uint64_t bytes_before) {
    uint64_t start_ms = clock_now_ms();
    uint64_t longest_ms = order->wait_ms + 4 * (uint64_t)agent->config->timeout_ms + STEP_EXTRA_MS;
    for (long us = FIRST_PAUSE_US;; us = MIN(us + us / 4, (long)LONGEST_PAUSE_US)) {
        bool moved = transmit(agent);
        tasks_tend(&agent->tasks);
        struct activity activity = tasks_look(&agent->tasks);
        for (uint8_t connection = 1; connection <= TALK_MAX_CONNECTIONS; connection++)
            moved |= receive(agent, connection);
        if (judge(agent, activity, bytes_before))
            return;

        uint64_t waited_ms = clock_now_ms() - start_ms;
        if ((!moved && !activity.busy && waited_ms >= order->wait_ms + patience_ms(agent, order)) ||
            waited_ms >= longest_ms)
            return;
        if (!moved)
            pause_us(agent, us);
    }
}

static void hang_up(struct link *link) {
    if (link->fd >= 0)
        close(link->fd);
    *link = (struct link){.fd = -1};
}

static bool dial(const struct agent *agent, const struct endpoint *to, struct link *link) {
    struct port port;
    bool named = to->port || to->transport;
    if (!ports_find(&agent->tasks, named ? to : &agent->listener, &port))
        return false;
    int fd = socket(port.address.ss_family, port.type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *link = (struct link){.fd = fd, .stream = port.type == SOCK_STREAM};
    if (port.address.ss_family == AF_UNIX) /* gives it a name, to which datagrams can be answered */
        (void)!bind(fd, (struct sockaddr *)&port.address, sizeof(sa_family_t));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connect(fd, (struct sockaddr *)&port.address, port.address_len) == 0 ||
           errno == EINPROGRESS;
}

static void act(struct agent *agent, const struct agent_order *order, struct view data) {
    struct link *link = &agent->links[order->connection];
    agent->report.delivered = order->kind != STEP_SEND;
    agent->unsent = data;
    agent->sending_on = order->kind == STEP_SEND ? order->connection : 0;
    if (order->kind == STEP_RESET)
        setsockopt(link->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    if (order->kind == STEP_SHUTDOWN)
        shutdown(link->fd, SHUT_WR);
    if (order->kind == STEP_RESET || order->kind == STEP_CLOSE || order->kind == STEP_OPEN)
        hang_up(link);
    if (order->kind == STEP_OPEN && !dial(agent, &order->to, link)) {
        hang_up(link);
        add_reply(agent, order->connection, true, view_of(NULL, 0));
    }
}

/* Returns why the target did not get there, or NULL. */
static const char *await_listener(struct agent *agent) {
    for (uint64_t end_ms = clock_now_ms() + START_MS; clock_now_ms() < end_ms;) {
        tasks_tend(&agent->tasks);
        if (agent->tasks.stricken)
            return "it crashed as it started";
        if (agent->tasks.list.len == 0)
            return "it exited before it listened";
        struct port port;
        if (!tasks_look(&agent->tasks).busy &&
            ports_find(&agent->tasks, &agent->config->port, &port)) {
            agent->listener = port.endpoint;
            return NULL;
        }
        pause_us(agent, LONGEST_PAUSE_US / 5);
    }
    return "it did not listen within 20 seconds";
}

static void send_report(struct agent *agent) {
    if (!file_write_all(AGENT_FD, view_of(&agent->report, sizeof agent->report)) ||
        !file_write_all(AGENT_FD, buf_view(&agent->tail)))
        _exit(0);
    memset(&agent->report, 0, sizeof agent->report);
    agent->tail.len = 0;
}

/* Tasks must be tended between steps too, or one that got a signal would stay stopped. */
static void take(struct agent *agent, void *into, size_t len) {
    while (len) {
        struct pollfd events[] = {{AGENT_FD, POLLIN, 0}, {agent->stops, POLLIN, 0}};
        poll(events, COUNT_OF(events), -1);
        if (events[1].revents) {
            pause_us(agent, 0);
            tasks_tend(&agent->tasks);
        }
        ssize_t got = events[0].revents ? read(AGENT_FD, into, len) : 0;
        if (events[0].revents && got <= 0)
            _exit(0);
        into = (char *)into + got;
        len -= (size_t)got;
    }
}

void agent_run(const struct process_config *process, const void *config) {
    struct agent *agent = NEW(struct agent);
    agent->config = config;
    for (size_t i = 0; i < COUNT_OF(agent->links); i++)
        agent->links[i].fd = -1;
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    agent->stops = signalfd(-1, &blocked, SFD_NONBLOCK | SFD_CLOEXEC);
    sigfillset(&blocked); /* a server may signal its whole process group */
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    fcntl(AGENT_FD, F_SETFD, FD_CLOEXEC);

    char *failure = agent->report.failure;
    if (!tasks_start(&agent->tasks, process)) {
        snprintf(failure, sizeof agent->report.failure, "cannot trace it: %m");
    } else {
        const char *why = await_listener(agent);
        snprintf(failure, sizeof agent->report.failure, "%s", why ? why : "");
    }
    for (struct buf data = {0};; data.len = 0) {
        struct agent_order order;
        send_report(agent);
        take(agent, &order, sizeof order);
        take(agent, buf_extend(&data, order.len), order.len);
        uint64_t bytes_before = tasks_look(&agent->tasks).bytes;
        tasks_mark(&agent->tasks);
        act(agent, &order, buf_view(&data));
        settle(agent, &order, bytes_before);
    }
}
