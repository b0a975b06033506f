#include "driver/play.h"

#include "base/meter.h"
#include "driver/compare.h"
#include "driver/costs.h"
#include "driver/coverage.h"
#include "driver/ending.h"
#include "driver/evidence.h"
#include "driver/faults.h"
#include "driver/harness.h"
#include "driver/heap_growth.h"
#include "driver/injection.h"
#include "driver/leaks.h"
#include "driver/notices.h"
#include "driver/peaks.h"
#include "driver/probes.h"
#include "driver/results.h"
#include "driver/settle.h"
#include "driver/watchdog.h"
#include "model/clock.h"
#include "model/peer.h"
#include "model/process.h"
#include "model/signal.h"
#include "model/syscall.h"
#include "model/task.h"
#include "model/usage.h"

/* In the unit of one edge. */
enum { WORK_PER_SYSCALL = 100 };

/* What a server gets to end in good order. */
#define TIME_TO_STOP (10 * SECOND)

/* The size of the pieces in which the next step's message arrives, or 0. */
static uint32_t piece_len;

static bool act_on_harness(const struct channel_step *step, const void *data) {
    switch (step->action) {
    case CHANNEL_OPEN:
        return harness_show();
    case CHANNEL_SEND:
        return harness_replace(data, step->len);
    case CHANNEL_PASS:
        return harness_pass();
    default:
        return step->action == CHANNEL_WAIT;
    }
}

static bool ask_to_stop(void) {
    ending_expect_exit();
    signal_send_to(group_leader(), NULL,
                   (struct signal_cause){.signal = SIGTERM, .code = SI_USER, .pid = 1});
    return true;
}

static bool act_on_sockets(const struct channel_step *step, const void *data) {
    unsigned number = step->connection;
    /* A target that waits for nothing but a connection of its own has not found its peer. */
    bool accepts =
        step->action == CHANNEL_ACCEPT || (step->action == CHANNEL_OPEN && channel->setup.client);
    if (!accepts && step->action != CHANNEL_WAIT &&
        (tasks_watching() & ~WATCH_OUTSIDE) == WATCH_OFFER)
        peers_refuse_offers();
    switch (step->action) {
    case CHANNEL_OPEN:
        return peer_open(number, step->len ? data : NULL);
    case CHANNEL_SEND:
        return peer_send(number, data, step->len);
    case CHANNEL_ACCEPT:
        return peer_accept(number);
    case CHANNEL_CLOSE:
        return peer_hang_up(number, HANG_UP_CLOSE);
    case CHANNEL_SHUTDOWN:
        return peer_hang_up(number, HANG_UP_SHUTDOWN);
    case CHANNEL_RESET:
        return peer_hang_up(number, HANG_UP_RESET);
    case CHANNEL_STOP:
        return ask_to_stop();
    default:
        return step->action == CHANNEL_WAIT;
    }
}

static bool await_exit(uint16_t *skipped_ms) {
    uint64_t began = clock_now();
    if (tasks_run() && settle_until(began + TIME_TO_STOP))
        return true;
    *skipped_ms = (clock_now() - began) / MILLISECOND;
    return false;
}

static bool settle(const struct channel_step *step, const void *data, struct record_step *record) {
    if (step->action == CHANNEL_WAIT)
        return settle_until(clock_now() + *(const uint32_t *)data * MILLISECOND);
    if (step->action == CHANNEL_STOP)
        return await_exit(&record->skipped_ms);
    /* A connection that the target opens before it greets, as for ident, may well time out. */
    uint32_t also = WATCH_CONNECTIONS | WATCH_NEW_LISTENER;
    if (step->action != CHANNEL_OPEN)
        also |= WATCH_OFFER;
    return settle_step(step->connection, also, &record->skipped_ms);
}

/* Only a client that reads again gives the target something to do. */
static bool set_fault(const struct channel_step *step, struct record_step *record) {
    struct fault fault = *(const struct fault *)(step + 1);
    record->delivered = true;
    if (fault_is_injected(fault))
        injection_set(fault);
    else if (fault.kind == FAULT_PIECES)
        piece_len = fault.count;
    else
        peer_set_fault(step->connection, fault);
    return fault.kind != FAULT_RESUME || settle(step, &fault, record);
}

/* The target comes to rest after each piece, but no time passes until the last. */
static bool send_in_pieces(const struct channel_step *step, size_t most,
                           struct record_step *record) {
    const char *piece = (const char *)(step + 1), *end = piece + step->len;
    for (; (size_t)(end - piece) > most; piece += most) {
        record->delivered |= peer_send(step->connection, piece, most);
        if (!settle_now())
            return false;
    }
    record->delivered |= peer_send(step->connection, piece, end - piece);
    return settle(step, piece, record);
}

/* Returns false if the case has ended. */
static bool take_step(const struct channel_step *step, struct record_step *record) {
    if (step->action == CHANNEL_FAULT)
        return set_fault(step, record);
    injection_begin_step();
    size_t most = piece_len;
    if (most)
        piece_len = 0;
    if (most && step->action == CHANNEL_SEND && peer_is_stream(step->connection))
        return send_in_pieces(step, most, record);
    const void *data = step + 1;
    record->delivered = (channel->target.harness ? act_on_harness : act_on_sockets)(step, data);
    return settle(step, data, record);
}

static bool play_step(const struct channel_step *step, const struct channel_case *header) {
    unsigned flags = header->flags;
    struct record_step *record = results_add(RECORD_STEP, 0, sizeof *record);
    *record = (struct record_step){0};
    uint32_t syscalls_before = syscall_count;
    probes_begin_step(flags, header->site);
    peers_begin_step();
    peaks_begin_step(header, step);
    costs_begin_step();
    heap_growth_begin_step();
    comparing = flags & CHANNEL_COMPARISONS;
    bool alive = take_step(step, record);
    if (step->action != CHANNEL_FAULT)
        injection_end_step();
    costs_end_step();
    heap_growth_end_step(step->connection);
    evidence_collect();
    alive = alive && settle_check_deadlock(step->connection);
    comparing = false;

    uint32_t results_before = channel->request.results_len;
    record->work =
        coverage_collect(flags & CHANNEL_ALL_FEATURES ? COVERAGE_ALL : COVERAGE_UNKNOWN) +
        (syscall_count - syscalls_before) * WORK_PER_SYSCALL;
    bool has_features = channel->request.results_len != results_before;
    leaks_end_step(record->work, has_features && !(flags & CHANNEL_ALL_FEATURES));
    record->has_state = harness_state(&record->state);
    compare_collect();
    notices_collect();
    record->operations = peaks_end_step();
    return alive && !evidence_taken();
}

enum channel_outcome play_case(const struct channel_case *header) {
    uint64_t began = channel_cycles();
    meter.on = ++channel->stats.cases % METER_ONE_IN == 0;
    results_begin_case();
    ending_begin_case();
    notices_begin_case();
    faults_begin_case();
    settle_begin_case();
    usage_begin_case();
    compare_begin_case(header->site);
    watchdog_begin_case();

    const struct channel_step *step = (const void *)(header + 1);
    unsigned left = header->step_count;
    for (; left && play_step(step, header); left--)
        step = (const void *)((const char *)(step + 1) + channel_padded(step->len));
    if (header->takes_snapshot) {
        leaks_freeze();
    } else if (!left && header->step_count && !(header->flags & CHANNEL_CONTINUES)) {
        leaks_end_case();
        notices_collect();
    }
    return ending_finish_case(channel_cycles() - began);
}
