#include "driver/settle.h"

#include "base/role.h"
#include "driver/results.h"
#include "model/clock.h"
#include "model/helper.h"
#include "model/kernel.h"
#include "model/listener.h"
#include "model/peer.h"
#include "model/process.h"
#include "model/signal.h"

/* How far the clock may move in one step: for a target that waits for input but has not answered
 * the last, and for one that does not wait for input. */
#define GRACE (20 * MILLISECOND)
#define PATIENCE (60 * SECOND)

/* In place of GRACE, for a target that had no timer so near before the step. One that it sets now
 * is no tick of its loop, and may be all that holds back the reply. */
#define LINGER (500 * MILLISECOND)

/* Real time, which only other processes are given. */
#define SHORTEST_PAUSE (100 * MICROSECOND)
#define LONGEST_PAUSE (50 * MILLISECOND)
#define FOR_OFFSPRING (250 * MILLISECOND)

enum {
    JUMPS_PER_STEP = 64,
    JUMPS_PER_WAIT = 256,
    JUMPS_AT_START = 10000,
    ROUNDS_WITH_HELPERS = 1000
};

static uint64_t waited_for_offspring;

static void pause_really(uint64_t ns) {
    real(nanosleep, &((struct timespec){0, (long)ns}));
    signal_collect();
    tasks_notify();
}

static bool claim(void) {
    if (atomic_exchange(&channel->target.claimed, 1))
        return false;
    role = ROLE_DRIVEN;
    return true;
}

void settle_start(void) {
    uint64_t pause = SHORTEST_PAUSE, grace_ends = NEVER;
    for (unsigned jumps = 0, jumps_since_asked = 0;;) {
        tasks_run();
        if (signal_collect() || helpers_await()) {
            pause = SHORTEST_PAUSE;
            continue;
        }
        if (role == ROLE_STARTING && channel->target.claimed)
            role = ROLE_HELPING;
        uint64_t next = clock_next_deadline();
        bool attentive =
            role == ROLE_STARTING && (tasks_watching() & WATCH_MAIN || peers_have_offer());
        if (attentive)
            grace_ends = min(grace_ends, clock_now() + GRACE);
        if (role == ROLE_STARTING &&
            (attentive ? next > grace_ends : jumps_since_asked > JUMPS_PER_STEP) && claim())
            return;

        bool depends_on_others = kernel_awaited() || process_has_children();
        if (next != NEVER && role != ROLE_HELPING && jumps < JUMPS_AT_START &&
            (attentive || listeners_were_asked() || !depends_on_others)) {
            jumps++;
            jumps_since_asked += listeners_were_asked();
            clock_advance(next);
            continue;
        }
        uint64_t slept = min(pause, max(next, clock_now()) - clock_now());
        pause_really(slept);
        pause = min(pause + pause / 8, LONGEST_PAUSE);
        if (next != NEVER)
            clock_advance(clock_now() + slept);
    }
}

/* A child that a case started is given a little real time to finish. */
static bool run_tasks(void) {
    unsigned rounds = 0;
    do {
        if (!tasks_run())
            return false;
    } while (rounds++ < ROUNDS_WITH_HELPERS && helpers_await());
    for (bool running = process_has_offspring(); running;) {
        running = waited_for_offspring < FOR_OFFSPRING && process_offspring_running();
        uint64_t pause = running ? SHORTEST_PAUSE + waited_for_offspring / 8 : 0;
        waited_for_offspring += pause;
        if (pause && waited_for_offspring >= FOR_OFFSPRING) {
            channel->request.mishaps += CHANNEL_MAX_MISHAPS / 2; /* a batch would take a minute */
            channel->stats.outlasted++;
        }
        pause_really(pause);
        if (!tasks_run())
            return false;
        running |= waited_for_offspring < FOR_OFFSPRING && process_offspring_running();
    }
    return true;
}

bool settle_step(unsigned connection, uint32_t also, uint16_t *skipped_ms) {
    uint64_t began = clock_now();
    uint64_t grace = clock_next_deadline() > began + LINGER ? LINGER : GRACE;
    for (unsigned jumps = 0; run_tasks(); jumps++) {
        bool attentive = tasks_watching() & (peer_watch(connection) | WATCH_FLIGHT) ||
                         peers_reader_watch() & also;
        uint64_t next = clock_next_deadline();
        uint64_t allowed = !attentive ? PATIENCE : results_replied() ? 0 : grace;
        if (next > began + allowed || jumps == JUMPS_PER_STEP)
            return true;
        *skipped_ms = (max(next, began) - began) / MILLISECOND;
        clock_advance(next);
    }
    return false;
}

/* Under a fast periodic timer, a long wait passes in strides. */
bool settle_until(uint64_t time) {
    uint64_t stride = (time - clock_now()) / JUMPS_PER_WAIT;
    while (clock_now() < time) {
        clock_advance(min(max(clock_next_deadline(), clock_now() + stride), time));
        if (!run_tasks())
            return false;
    }
    return true;
}
