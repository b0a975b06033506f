#include "exec/backend.h"

/* 2030-01-01, which is after the start of any certificate that was made for a test. */
#define DEFAULT_CLOCK_S 1893456000

struct executor *executor_start(const struct executor_config *config, struct error *err) {
    struct executor_config whole = *config;
    if (whole.kind == EXECUTOR_AUTO)
        whole.kind = EXECUTOR_REWIND;
    if (!whole.clock_s)
        whole.clock_s = DEFAULT_CLOCK_S;
    if (!whole.timeout_ms)
        whole.timeout_ms = 1000;
    if (!whole.memory_bytes)
        whole.memory_bytes = 2ULL << 30;
    return frozen_executor_start(&whole, err);
}

void executor_free(struct executor *executor) {
    if (executor)
        executor->backend->free(executor);
}

const char *executor_kind_name(enum executor_kind kind) {
    static const char *const names[] = {
        [EXECUTOR_AUTO] = "auto", [EXECUTOR_REWIND] = "rewind", [EXECUTOR_FORK] = "fork"};
    REQUIRE(kind < COUNT_OF(names));
    return names[kind];
}

const struct target_info *executor_target(const struct executor *executor) {
    return &executor->target;
}

struct edge_site executor_edge_site(const struct executor *executor, uint32_t edge) {
    return executor->backend->edge_site(executor, edge);
}

const char *executor_module_path(const struct executor *executor, uint32_t module) {
    return executor->backend->module_path(executor, module);
}

void executor_stats(const struct executor *executor, struct executor_stats *stats) {
    *stats = (struct executor_stats){0};
    executor->backend->stats(executor, stats);
}

void executor_set_timeout(struct executor *executor, uint32_t timeout_ms) {
    executor->backend->set_timeout(executor, timeout_ms);
}

void executor_mark_known(struct executor *executor, uint32_t feature) {
    REQUIRE(feature_edge(feature) < FEATURE_MAX_EDGES);
    executor->backend->mark_known(executor, feature);
}

bool executor_add(struct executor *executor, const struct step *steps, size_t count,
                  unsigned flags) {
    return executor->backend->add(executor, steps, count, flags);
}

const struct result *executor_run(struct executor *executor, struct error *err) {
    return executor->backend->run(executor, err);
}

const struct result *executor_run_one(struct executor *executor, const struct step *steps,
                                      size_t count, unsigned flags, struct error *err) {
    if (executor_add(executor, steps, count, flags))
        return executor_run(executor, err);
    error_set(err, ERROR_INPUT, "a conversation may send at most %d MB",
              EXECUTOR_MAX_CASE_BYTES >> 20);
    return NULL;
}

const struct result *executor_push(struct executor *executor, const struct step *steps,
                                   size_t count, unsigned flags, struct error *err) {
    REQUIRE(executor->depth < EXECUTOR_MAX_DEPTH);
    return executor->backend->push(executor, steps, count, flags, err);
}

bool executor_pop_to(struct executor *executor, size_t depth, struct error *err) {
    REQUIRE(depth <= executor->depth);
    return executor->backend->pop_to(executor, depth, err);
}

size_t executor_depth(const struct executor *executor) {
    return executor->depth;
}
