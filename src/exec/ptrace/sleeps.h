/* Saves real time while fuzzing, by ending a target's waits as if their time were up. The clock
 * itself stays real, so a program that checks it just waits again.
 *
 * Each function that cuts is for when all tasks are asleep and their waits have been read. It
 * returns whether it woke any. */
#pragma once

#include "exec/ptrace/tasks.h"

/* Starts zeroed. */
struct sleep_cutter {
    uint64_t skipped_ms; /* in this step */
};

void sleeps_add_task(struct traced_task *task, bool starting);
void sleeps_end_start(struct task_list *tasks);
void sleeps_begin_step(struct sleep_cutter *cutter, struct task_list *tasks);

/* Cuts sleeps that began in this step. A task that was sleeping before it is taken to do chores or
 * to poll, so it is woken once, and only while the step is `unanswered`. Only then, too, is a brief
 * wait for input cut, which may be all that holds back the reply. */
bool sleeps_cut(struct sleep_cutter *cutter, struct task_list *tasks, bool unanswered);

/* For a target that does not listen yet: cuts every sleep. */
bool sleeps_cut_all(struct sleep_cutter *cutter, struct task_list *tasks);

/* For the end of a case, when a time-out can no longer disturb the conversation: cuts each wait of
 * any kind that has at most `within_ms` left, unless the task has had such waits from the start. */
bool sleeps_cut_remaining(struct sleep_cutter *cutter, struct task_list *tasks, uint64_t within_ms);

/* For a target whose sleeps are not cut: whether this step has led a task into one that is worth
 * waiting for. Go takes a few of those between a fatal error and its report. */
bool sleeps_end_soon(const struct task_list *tasks);
