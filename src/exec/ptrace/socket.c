/* The `socket` executor: a live target, started again for each case. */
#include "base/text.h"
#include "exec/ptrace/coverage_map.h"
#include "exec/ptrace/live.h"
#include "exec/replayer.h"

#include <sys/mman.h>

/* In the unit of a step's `work`: about what a step costs here whatever the target does. */
enum { WORK_PER_STEP = 100000 };

struct socket_executor {
    struct replayer replayer;
    struct live *live;
    struct coverage_map *map;
    uint32_t timeout_ms;
    bool unaltered;
    uint64_t starts;
    uint32_t modules_seen;
    struct step_result step;
    struct result result;
    char module_path[COVERAGE_MAX_PATH + 1];
};

static uint32_t module_count(const struct coverage_map *map) {
    return MIN(map->module_count, (uint32_t)COVERAGE_MAX_MODULES);
}

static void warn_of_new_modules(struct socket_executor *self) {
    while (self->modules_seen < module_count(self->map)) {
        const struct covered_module *module = &self->map->modules[self->modules_seen++];
        if (*module->problem)
            text_warn("%.*s gives no coverage: %.*s", (int)sizeof module->path, module->path,
                      (int)sizeof module->problem, module->problem);
    }
}

static void read_coverage(struct socket_executor *self) {
    warn_of_new_modules(self);
    struct target_info *target = &self->replayer.base.target;
    target->edge_count = MIN(self->map->edge_count, (uint32_t)FEATURE_MAX_EDGES);
    target->blocks_total = target->edge_count;
}

static bool socket_reset(struct replayer *replayer, struct error *err) {
    struct socket_executor *self = (struct socket_executor *)replayer;
    self->starts++;
    return live_restart(self->live, err);
}

/* Time is real here, so a wait beyond the time-out is cut short, and counts as not delivered. */
static const struct result *socket_step(struct replayer *replayer, const struct step *step,
                                        struct step_options options, struct error *err) {
    struct socket_executor *self = (struct socket_executor *)replayer;
    struct step possible = *step;
    if (!self->unaltered)
        possible.wait_ms = MIN(step->wait_ms, self->timeout_ms);
    if (!live_can_run(&possible))
        possible = (struct step){.kind = STEP_WAIT};
    const struct result *result = live_step(self->live, &possible, options, err);
    if (!result)
        return NULL;
    read_coverage(self);
    self->step = *result->steps;
    self->step.delivered &= possible.kind == step->kind && possible.wait_ms == step->wait_ms;
    self->step.work = WORK_PER_STEP;
    self->result = *result;
    self->result.steps = &self->step;
    return &self->result;
}

/* Modules that are not measured have no number outside. */
static const struct covered_module *measured_module(const struct coverage_map *map,
                                                    uint32_t number) {
    for (uint32_t i = 0; i < module_count(map); i++)
        if (map->modules[i].count && number-- == 0)
            return &map->modules[i];
    return NULL;
}

static struct edge_site socket_edge_site(const struct executor *executor, uint32_t edge) {
    const struct coverage_map *map = ((const struct socket_executor *)executor)->map;
    REQUIRE(edge < FEATURE_MAX_EDGES);
    struct edge_site site = {.to = map->offsets[edge]};
    for (uint32_t i = 0; i < module_count(map); i++)
        site.module +=
            map->modules[i].count && map->modules[i].first + map->modules[i].count <= edge;
    return site;
}

static const char *socket_module_path(const struct executor *executor, uint32_t number) {
    struct socket_executor *self = (struct socket_executor *)executor;
    const struct covered_module *module = measured_module(self->map, number);
    return module ? memcpy(self->module_path, module->path, COVERAGE_MAX_PATH) : NULL;
}

static void socket_stats(const struct executor *executor, struct executor_stats *stats) {
    const struct socket_executor *self = (const struct socket_executor *)executor;
    stats->forks = self->starts + 1;
    stats->restarts = live_sandboxes(self->live) - 1;
    stats->run_ns = self->replayer.run_ns;
}

static void socket_set_timeout(struct executor *executor, uint32_t timeout_ms) {
    struct socket_executor *self = (struct socket_executor *)executor;
    self->timeout_ms = timeout_ms;
    live_set_timeout(self->live, timeout_ms);
}

static void socket_mark_known(struct executor *executor, uint32_t feature) {
    ((struct socket_executor *)executor)->map->known[feature_edge(feature)] |=
        1U << feature % FEATURE_BUCKETS;
}

static void socket_ignore(struct executor *executor, unsigned outcomes) {
    live_ignore(((struct socket_executor *)executor)->live, outcomes);
}

static void socket_monitor(struct executor *executor, unsigned monitors, struct monitor_aim aim) {
    (void)aim;
    live_monitor(((struct socket_executor *)executor)->live, monitors);
}

static void socket_private_files(const struct executor *executor, struct strings *paths) {
    live_private_files(((const struct socket_executor *)executor)->live, paths);
}

static unsigned socket_sanitizers(const struct executor *executor) {
    return live_sanitizers(((const struct socket_executor *)executor)->live);
}

static size_t socket_count_descriptors(const struct executor *executor) {
    return live_count_descriptors(((const struct socket_executor *)executor)->live);
}

static void socket_free(struct executor *executor) {
    struct socket_executor *self = (struct socket_executor *)executor;
    live_free(self->live);
    munmap(self->map, sizeof *self->map);
    replayer_release(&self->replayer);
    free(self);
}

static const struct backend backend = {
    .free = socket_free,
    .edge_site = socket_edge_site,
    .module_path = socket_module_path,
    .stats = socket_stats,
    .set_timeout = socket_set_timeout,
    .mark_known = socket_mark_known,
    .ignore = socket_ignore,
    .monitor = socket_monitor,
    .private_files = socket_private_files,
    .sanitizers = socket_sanitizers,
    .count_descriptors = socket_count_descriptors,
    .add = replayer_add,
    .run = replayer_run,
    .push = replayer_push,
    .pop_to = replayer_pop_to,
};

static const struct replayer_ops ops = {socket_reset, socket_step};

struct executor *socket_executor_start(const struct executor_config *config, struct error *err) {
    struct coverage_map *map = mmap(NULL, sizeof *map, PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (map == MAP_FAILED) {
        error_set(err, ERROR_MACHINE, "cannot make memory for the target's coverage: %m");
        return NULL;
    }
    struct socket_executor *self = NEW(struct socket_executor);
    struct executor *executor = &self->replayer.base;
    executor->backend = &backend;
    self->replayer.ops = &ops;
    self->map = map;
    self->unaltered = config->unaltered;
    self->timeout_ms = config->timeout_ms;
    if (!(self->live = live_start(config, map, err))) {
        socket_free(executor);
        return NULL;
    }
    /* The first start only finds out which modules to measure. */
    self->replayer.used = config->breakpoints == BREAKPOINTS_SURVEY;
    executor->target.kind = EXECUTOR_SOCKET;
    executor->target.coverage = map->source;
    executor->target.can.owns_target = true;
    executor->target.can.monitors = LIVE_MONITORS;
    live_describe(self->live, &executor->target);
    read_coverage(self);
    return executor;
}
