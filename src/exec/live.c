#include "exec/live.h"

#include "base/clock.h"
#include "base/text.h"
#include "exec/launch.h"
#include "exec/live_agent.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SILENCE_S = 60 };

struct live {
    struct executor_config config;
    struct process *process;
    int agent;

    struct agent_report report;
    struct buf tail;
    struct reply_view replies[AGENT_MAX_REPLIES];
    struct step_result step;
    struct crash crash;
    struct result result;
};

static bool receive(const struct live *live, void *into, size_t len) {
    for (ssize_t got = 0; len; into = (char *)into + got, len -= (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(read(live->agent, into, len))) <= 0)
            return false;
    return true;
}

static bool fail(struct live *live, const char *why, struct error *err) {
    process_poll(live->process);
    error_set(err, ERROR_MACHINE, "cannot run %s over real sockets: %.255s", live->config.argv[0],
              why);
    return launch_add_output(live->process, err);
}

/* The agent shares a sandbox with the target, so its word is checked too. */
static bool take_report(struct live *live, struct error *err) {
    const struct agent_report *report = &live->report;
    live->tail.len = 0;
    if (!receive(live, &live->report, sizeof live->report) ||
        report->reply_count > AGENT_MAX_REPLIES || report->reply_bytes > AGENT_MAX_REPLY_BYTES ||
        report->stack_len > AGENT_MAX_STACK || report->maps_len > AGENT_MAX_MAPS ||
        report->outcome > OUTCOME_OUT_OF_MEMORY)
        return fail(live, "the process that watches it has died", err);
    size_t len = (size_t)report->reply_bytes + report->stack_len + report->maps_len;
    if (!receive(live, buf_extend(&live->tail, len), len))
        return fail(live, "the process that watches it has died", err);
    return !report->failure[0] || fail(live, report->failure, err);
}

static bool start_agent(struct live *live, int far_end, struct error *err) {
    const struct executor_config *config = &live->config;
    struct launch launch;
    if (launch_prepare(&launch, config, err)) {
        launch_tune_sanitizers(&launch, "stderr:halt_on_error=1"); /* only a signal shows */
        live->process = process_start(&(struct process_config){.program = launch.program,
                                                               .argv = config->argv,
                                                               .envp = launch.environment.items,
                                                               .cwd = config->cwd,
                                                               .sandbox = !config->no_sandbox,
                                                               .pass_fd = far_end,
                                                               .pass_fd_as = AGENT_FD,
                                                               .launcher = agent_run,
                                                               .launcher_context = config},
                                      err);
    }
    launch_free(&launch);
    return live->process;
}

struct live *live_start(const struct executor_config *config, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set(err, ERROR_MACHINE, "cannot make a socket pair: %m");
        return NULL;
    }
    struct live *live = NEW(struct live);
    live->config = *config;
    live->agent = ends[0];
    struct timeval silence = {.tv_sec = SILENCE_S + config->timeout_ms / 250};
    setsockopt(live->agent, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof silence);
    setsockopt(live->agent, SOL_SOCKET, SO_SNDTIMEO, &silence, sizeof silence);
    bool launched = start_agent(live, ends[1], err);
    close(ends[1]);
    if (launched && take_report(live, err))
        return live;
    live_free(live);
    return NULL;
}

void live_free(struct live *live) {
    if (!live)
        return;
    process_free(live->process);
    close(live->agent);
    buf_free(&live->tail);
    free(live);
}

bool live_can_run(const struct step *step) {
    return step->kind != STEP_ACCEPT && step->kind != STEP_PASS &&
           (step->kind != STEP_WAIT || step->wait_ms <= SILENCE_S * 1000 / 2);
}

/* A sanitizer's report is the last thing that the target wrote. */
static struct view find_report(struct view output) {
    struct view rest = output, line, report = {0};
    for (struct view from = rest; text_next_line(&rest, &line); from = rest)
        if (view_find(line, view_of_text(": runtime error: ")) != SIZE_MAX ||
            (view_starts_with(line, view_of_text("==")) &&
             view_find(line, view_of_text("Sanitizer: ")) != SIZE_MAX))
            report = from;
    return report;
}

static void fill_crash(struct live *live) {
    const struct agent_report *report = &live->report;
    struct view rest = view_slice(buf_view(&live->tail), report->reply_bytes, SIZE_MAX);
    struct view output = process_output(live->process);
    struct view written = report->signal == SIGABRT ? find_report(output) : (struct view){0};
    live->crash = (struct crash){
        .signal = report->signal,
        .fault_address = report->fault_address,
        .stack = view_slice(rest, 0, report->stack_len),
        .maps = view_slice(rest, report->stack_len, SIZE_MAX),
        .report = written,
        .output = view_slice(output, 0, output.len - written.len),
    };
    memcpy(live->crash.registers, report->registers, sizeof report->registers);
    live->result.crash = &live->crash;
}

static void fill_result(struct live *live, uint64_t elapsed_ns) {
    const struct agent_report *report = &live->report;
    struct view rest = view_slice(buf_view(&live->tail), 0, report->reply_bytes);
    for (size_t i = 0; i < report->reply_count; i++) {
        const struct agent_reply *reply = &report->replies[i];
        live->replies[i] = (struct reply_view){
            .kind = reply->closed ? REPLY_CLOSED : REPLY_DATA,
            .connection = (uint8_t)((reply->connection - 1U) % TALK_MAX_CONNECTIONS + 1),
            .data = view_slice(rest, 0, reply->len),
        };
        rest = view_slice(rest, reply->len, SIZE_MAX);
    }
    live->step = (struct step_result){
        .delivered = report->delivered,
        .replies = live->replies,
        .reply_count = report->reply_count,
    };
    live->result = (struct result){
        .outcome = report->outcome,
        .exit_status = report->exit_status,
        .steps = &live->step,
        .step_count = 1,
        .elapsed_ns = elapsed_ns,
    };
    process_poll(live->process);
    if (report->outcome >= OUTCOME_CRASHED)
        fill_crash(live);
}

static bool send_all(const struct live *live, struct view bytes) {
    for (ssize_t sent = 0; bytes.len; bytes = view_slice(bytes, (size_t)sent, SIZE_MAX))
        if ((sent = TEMP_FAILURE_RETRY(send(live->agent, bytes.data, bytes.len, MSG_NOSIGNAL))) < 0)
            return false;
    return true;
}

const struct result *live_step(struct live *live, const struct step *step,
                               enum live_patience patience, struct error *err) {
    REQUIRE(live_can_run(step) && step->connection <= TALK_MAX_CONNECTIONS);
    struct agent_order order = {
        .kind = step->kind,
        .patience = patience,
        .connection = step->connection,
        .wait_ms = step->kind == STEP_WAIT ? step->wait_ms : 0,
        .to = step->to ? *step->to : (struct endpoint){0},
        .len = (uint32_t)step->data.len,
    };
    uint64_t start_ns = clock_now_ns();
    if (!send_all(live, view_of(&order, sizeof order)) || !send_all(live, buf_view(&step->data))) {
        fail(live, "the process that watches it has died", err);
        return NULL;
    }
    if (!take_report(live, err))
        return NULL;
    fill_result(live, clock_now_ns() - start_ns);
    return &live->result;
}
