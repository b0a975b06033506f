/* A live target is one as its users run it: no runtime, real processes, real sockets, real time. It
 * is watched through ptrace, so a fault shows in any thread or child, even if the server catches
 * it.
 *
 * This is the fuzzer's side, on which socket.c builds the `socket` executor. The rest of the folder
 * runs in the agent (agent.h), a process inside the sandbox that traces the target and is its
 * client:
 *
 *   agent_start.c, agent_step.c   start the target, and play a step until the target rests
 *   tracer.h, stops.h, tasks.h    follow its threads and processes, and handle their stops
 *   faults.h, report_hooks.h      tell crashes, sanitizers' reports and panics
 *   go_panics.h, last_words.h     judge a Go panic, and find the text of a failure in the output
 *   deadlock.h, inspect.h         tell deadlocks, and take the stack of those and of hangs
 *   waits.h, sleeps.h, timers.h   see what a thread waits for, and skip time
 *   monitors.h                    watch for what the oracles of commands, paths and costs need
 *   coverage.h, fork_server.h     measure it, and restart it quickly */
#pragma once

#include "exec/executor.h"
#include "exec/step_options.h"

struct live;
struct coverage_map;

/* Starts the target and waits until it listens at config->port, or anywhere if that is zeroed. If
 * it connects out instead, it is started again as a client. The date means nothing here.
 *
 * Unless config->unaltered, the target is run for fuzzing: its coverage goes into the map, its
 * sleeps are cut short, and getrandom() follows the seed. */
MUST_USE struct live *live_start(const struct executor_config *config, struct coverage_map *map,
                                 struct error *err);
void live_free(struct live *live);

/* Ends every process of the target and starts it again. The sandbox is built anew, with the
 * helpers in it, only if that is needed. */
MUST_USE bool live_restart(struct live *live, struct error *err);

/* Fills in the listeners, and whether the target is a client. */
void live_describe(const struct live *live, struct target_info *target);
uint64_t live_sandboxes(const struct live *live);

/* As the executor's functions of these names. */
void live_set_timeout(struct live *live, uint32_t timeout_ms);
void live_ignore(struct live *live, unsigned outcomes);
void live_monitor(struct live *live, unsigned monitors);
unsigned live_sanitizers(struct live *live);
size_t live_count_descriptors(const struct live *live);
void live_private_files(struct live *live, struct strings *paths);

/* Whether live_step() can do this at all. */
bool live_can_run(const struct step *step);

/* Runs one step. It only ever connects to sockets of the target's own. The result lasts until the
 * next call. Any outcome but OUTCOME_IDLE is the target's end. */
MUST_USE const struct result *live_step(struct live *live, const struct step *step,
                                        struct step_options options, struct error *err);
