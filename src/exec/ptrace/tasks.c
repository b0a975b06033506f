#include "exec/ptrace/tasks.h"

#include "exec/process/proc.h"

#include <signal.h>

enum { MAX_TASKS = 4096 };

/* What a stop costs the task, at most. It is not held against the time-out. */
enum { STOP_NS = 50000 };

struct traced_task *tasks_find(const struct task_list *tasks, pid_t id) {
    VEC_EACH (task, &tasks->all)
        if (task->id == id)
            return task;
    return NULL;
}

struct traced_task *tasks_add(struct task_list *tasks, pid_t id) {
    pid_t process = (pid_t)proc_number(proc_read(&tasks->text, id, "status"), "\nTgid:");
    if (tasks->all.len >= MAX_TASKS)
        kill(id, SIGKILL);
    struct traced_task *task = VEC_ADD(&tasks->all);
    *task = (struct traced_task){.id = id, .process = process};
    return task;
}

static uint64_t signal_set(struct task_list *tasks, pid_t id, const char *label) {
    const char *line = strstr(proc_read(&tasks->text, id, "status"), label);
    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

uint64_t tasks_caught_signals(struct task_list *tasks, pid_t id) {
    return signal_set(tasks, id, "\nSigCgt:");
}

uint64_t tasks_ignored_signals(struct task_list *tasks, pid_t id) {
    return signal_set(tasks, id, "\nSigIgn:");
}

void tasks_begin_step(struct task_list *tasks) {
    VEC_EACH (task, &tasks->all)
        task->step_ns = task->stops = 0;
}

struct activity tasks_look(struct task_list *tasks) {
    struct activity activity = {0};
    VEC_EACH (task, &tasks->all) {
        activity.awake = activity.awake || proc_is_awake(&tasks->text, task->id);
        uint64_t spent_ns = MAX(proc_spent_ns(&tasks->text, task->id), task->spent_ns);
        activity.busy |= activity.awake || spent_ns != task->spent_ns;
        task->step_ns += spent_ns - task->spent_ns;
        task->spent_ns = spent_ns;
        uint64_t own_ns = task->step_ns - MIN(task->step_ns, (uint64_t)task->stops * STOP_NS);
        if (own_ns >= activity.most_ns) {
            activity.most_ns = own_ns;
            activity.busiest = task->id;
        }
    }
    return activity;
}

/* A task already shows as asleep while the kernel checks whether it has to sleep, and its time is
 * counted only when it leaves the processor. So tasks_look() can miss a running task. Reading its
 * wait from /proc cannot, since that blocks until the task is off the processor. */
bool tasks_read_waits(struct task_list *tasks) {
    bool all_asleep = true;
    VEC_EACH (task, &tasks->all) {
        task->wait = wait_of(&tasks->text, task->id);
        bool has_run_since_look = proc_spent_ns(&tasks->text, task->id) > task->spent_ns;
        all_asleep &= task->wait.kind != WAIT_NOTHING && !has_run_since_look;
    }
    return all_asleep;
}
