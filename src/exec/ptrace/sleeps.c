#include "exec/ptrace/sleeps.h"

#include <sys/ptrace.h>

/* Enough for a failed login or for a Go panic, and few for a loop that sleeps for ever. */
enum { CUTS_PER_STEP = 12, CUTS_PER_THREAD_AT_START = 1 };

enum { BRIEF_WAIT_MS = 500, BRIEF_SLEEP_MS = 10 };

static bool waits_briefly_for_input(const struct traced_task *task) {
    const struct thread_wait *wait = &task->wait;
    return wait->kind == WAIT_INPUT && wait->timed && wait->timeout_ms <= BRIEF_WAIT_MS;
}

void sleeps_add_task(struct traced_task *task, bool starting) {
    bool is_thread = task->id != task->process;
    task->cuts_left = starting && is_thread ? CUTS_PER_THREAD_AT_START : CUTS_PER_STEP;
}

void sleeps_end_start(struct task_list *tasks) {
    VEC_EACH (task, &tasks->all)
        task->has_tick = task->wait.timed;
}

void sleeps_begin_step(struct sleep_cutter *cutter, struct task_list *tasks) {
    cutter->skipped_ms = 0;
    VEC_EACH (task, &tasks->all) {
        task->cuts_left = task->wait.kind == WAIT_SLEEP ? 0 : CUTS_PER_STEP;
        task->polls = waits_briefly_for_input(task);
    }
}

bool sleeps_end_soon(const struct task_list *tasks) {
    VEC_EACH (task, &tasks->all)
        if (task->wait.kind == WAIT_SLEEP && task->wait.timeout_ms <= BRIEF_SLEEP_MS &&
            task->cuts_left)
            return true;
    return false;
}

/* Tasks sleep side by side, so of the waits that are cut together only the longest counts. */
struct cut_round {
    bool any;
    uint64_t longest_ms;
};

static void cut(struct cut_round *round, struct traced_task *task) {
    task->cuts_left -= task->cuts_left > 0;
    task->being_cut = ptrace(PTRACE_INTERRUPT, task->id, NULL, NULL) == 0;
    round->any |= task->being_cut;
    round->longest_ms = MAX(round->longest_ms, MAX(task->wait.timeout_ms, (uint64_t)1));
}

static bool finish(struct sleep_cutter *cutter, struct cut_round round) {
    cutter->skipped_ms += round.longest_ms;
    return round.any;
}

static bool is_to_be_cut(const struct traced_task *task, bool unanswered) {
    if (waits_briefly_for_input(task))
        return unanswered && !task->polls && task->cuts_left;
    return task->wait.kind == WAIT_SLEEP && (task->cuts_left || (unanswered && !task->stops));
}

bool sleeps_cut(struct sleep_cutter *cutter, struct task_list *tasks, bool unanswered) {
    struct cut_round round = {0};
    VEC_EACH (task, &tasks->all)
        if (is_to_be_cut(task, unanswered))
            cut(&round, task);
    return finish(cutter, round);
}

bool sleeps_cut_all(struct sleep_cutter *cutter, struct task_list *tasks) {
    struct cut_round round = {0};
    VEC_EACH (task, &tasks->all)
        if (task->wait.kind == WAIT_SLEEP)
            cut(&round, task);
    return finish(cutter, round);
}

bool sleeps_cut_remaining(struct sleep_cutter *cutter, struct task_list *tasks,
                          uint64_t within_ms) {
    struct cut_round round = {0};
    VEC_EACH (task, &tasks->all)
        if (task->wait.timed && task->wait.timeout_ms <= within_ms && !task->has_tick)
            cut(&round, task);
    return finish(cutter, round);
}
