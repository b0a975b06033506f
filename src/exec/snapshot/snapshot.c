/* The `rewind` and `fork` executors: a stack of snapshots, each a stopped process, served by the
 * runtime. When the target has to be started again, the stack is built anew from the cases that
 * made it. */
#include "base/clock.h"
#include "exec/backend.h"
#include "exec/process/sanitizers.h"
#include "exec/snapshot/frozen.h"
#include "exec/snapshot/records.h"

#include <ctype.h>
#include <seccomp.h>
#include <stdio.h>

_Static_assert((int)STEP_OPEN == CHANNEL_OPEN && (int)STEP_SEND == CHANNEL_SEND &&
                   (int)STEP_ACCEPT == CHANNEL_ACCEPT && (int)STEP_CLOSE == CHANNEL_CLOSE &&
                   (int)STEP_SHUTDOWN == CHANNEL_SHUTDOWN && (int)STEP_RESET == CHANNEL_RESET &&
                   (int)STEP_WAIT == CHANNEL_WAIT && (int)STEP_PASS == CHANNEL_PASS &&
                   (int)STEP_STOP == CHANNEL_STOP && (int)STEP_FAULT == CHANNEL_FAULT,
               "the steps agree");
_Static_assert((int)CASE_ALL_FEATURES == CHANNEL_ALL_FEATURES &&
                   (int)CASE_COMPARISONS == CHANNEL_COMPARISONS &&
                   (int)CASE_CONTINUES == CHANNEL_CONTINUES &&
                   (int)CASE_ROUGH_PEAKS == CHANNEL_ROUGH_PEAKS &&
                   (int)FEATURE_MAX_EDGES == CHANNEL_MAX_EDGES,
               "the flags and limits agree");

#define CLEAN SIZE_MAX

struct snapshots {
    struct executor base;
    struct runtime_link link;

    struct buf batch;
    uint16_t step_counts[EXECUTOR_MAX_BATCH];
    size_t case_count;
    struct records records;
    struct buf mended;
    struct buf *costly_call_maps; /* mended when the statistics are read */
    struct arena mended_maps;

    struct buf pushed[EXECUTOR_MAX_DEPTH];
    bool resets;    /* the next request ends a case that was left to continue */
    bool continues; /* there is such a case */
    /* What only a restart undoes has happened on the way to this depth, so below it one is due. */
    size_t dirty_from;

    char module_path[sizeof((struct channel_module *)0)->path + 1];
    uint64_t restarts, run_cycles;
    uint64_t born_ns, born_cycles;
};

static double ns_per_cycle(const struct snapshots *self) {
    return (double)(clock_now_ns() - self->born_ns) /
           (double)(channel_cycles() - self->born_cycles);
}

static void read_coverage(struct snapshots *self) {
    static const enum coverage_source sources[] = {[CHANNEL_BREAKPOINTS] = COVERAGE_BREAKPOINTS,
                                                   [CHANNEL_AFL_MAP] = COVERAGE_AFL,
                                                   [CHANNEL_COUNTERS] = COVERAGE_COUNTERS,
                                                   [CHANNEL_TRACED] = COVERAGE_TRACE_PC};
    const struct channel_coverage *coverage = &self->link.channel->coverage;
    struct target_info *target = &self->base.target;
    target->edge_count =
        MAX(target->edge_count, MIN(coverage->edge_count, (uint32_t)CHANNEL_MAX_EDGES));
    target->blocks_total = 0;
    uint32_t finest = 0;
    for (size_t i = 0; i < MIN(coverage->module_count, (uint32_t)CHANNEL_MAX_MODULES); i++) {
        target->blocks_total += coverage->modules[i].blocks;
        finest = MAX(finest, coverage->modules[i].source % (uint32_t)COUNT_OF(sources));
        target->coverage = sources[finest];
    }
}

static void read_target(struct snapshots *self) {
    const struct channel_target *theirs = &self->link.channel->target;
    struct target_info *target = &self->base.target;
    target->kind = self->link.config.kind;
    target->harness = theirs->harness;
    target->client = self->link.config.client;
    target->socket_source = self->link.config.socket_source;
    target->can = (struct capabilities){.snapshots = true,
                                        .virtual_time = true,
                                        .owns_target = true,
                                        .debugging = true,
                                        .monitors = EVERY_MONITOR};
    target->listener_count = MIN(theirs->listener_count, (uint32_t)TARGET_MAX_LISTENERS);
    for (size_t i = 0; i < target->listener_count; i++)
        target->listeners[i] = link_endpoint_from(&theirs->listeners[i]);
    read_coverage(self);
}

static void encode_step(struct buf *out, const struct step *step) {
    struct channel_endpoint to;
    struct view data = {0};
    if (step->kind == STEP_SEND) {
        data = buf_view(&step->data);
    } else if (step->kind == STEP_WAIT) {
        data = view_of(&step->wait_ms, sizeof step->wait_ms);
    } else if (step->kind == STEP_FAULT) {
        data = view_of(&step->fault, sizeof step->fault);
    } else if (step->kind == STEP_OPEN && step->to) {
        to = link_endpoint_to(step->to);
        data = view_of(&to, sizeof to);
    }
    REQUIRE(step->connection <= TALK_MAX_CONNECTIONS);
    struct channel_step header = {step->kind, MAX(step->connection, (uint8_t)1), data.len};
    uint8_t *at = buf_extend(out, sizeof header + channel_padded(data.len));
    memcpy(at, &header, sizeof header);
    if (data.len)
        memcpy(at + sizeof header, data.data, data.len);
}

static bool encode_case(struct snapshots *self, const struct step *steps, size_t count,
                        struct case_options options, bool takes_snapshot) {
    struct buf *batch = &self->batch;
    if (self->case_count == EXECUTOR_MAX_BATCH || count > UINT16_MAX)
        return false;
    size_t begin = batch->len;
    buf_extend(batch, sizeof(struct channel_case));
    for (size_t i = 0; i < count && batch->len <= CHANNEL_CASES_BYTES; i++)
        encode_step(batch, &steps[i]);
    if (batch->len > CHANNEL_CASES_BYTES) {
        batch->len = begin;
        return false;
    }
    unsigned flags =
        options.flags & (CASE_ALL_FEATURES | CASE_COMPARISONS | CASE_CONTINUES | CASE_ROUGH_PEAKS);
    struct channel_case header = {.size = batch->len - begin,
                                  .flags = flags,
                                  .step_count = count,
                                  .site = options.site,
                                  .takes_snapshot = takes_snapshot};
    memcpy(batch->data + begin, &header, sizeof header);
    self->step_counts[self->case_count++] = count;
    probes_expect(self->link.probes, options);
    return true;
}

static bool snapshots_add(struct executor *executor, const struct step *steps, size_t count,
                          struct case_options options) {
    return encode_case((struct snapshots *)executor, steps, count, options, false);
}

static void mend_maps(struct snapshots *self, struct crash *crash) {
    self->mended.len = 0;
    probes_mend_maps(self->link.probes, crash->maps, &self->mended);
    crash->maps = view_of(arena_copy(&self->mended_maps, self->mended.data, self->mended.len),
                          self->mended.len);
}

static void mend_crash_maps(struct snapshots *self, size_t count) {
    arena_reset(&self->mended_maps);
    for (size_t i = 0; i < count; i++)
        if (self->records.results[i].crash)
            mend_maps(self, &self->records.crashes[i]);
    VEC_EACH (place, &self->records.places)
        mend_maps(self, place);
}

/* Gives how many cases have a result. If the runtime falls silent or writes nonsense, the case
 * after those is to blame, and the target is stopped. */
static size_t exchange(struct snapshots *self, size_t depth, struct view cases,
                       struct records_limits limits) {
    struct channel *channel = self->link.channel;
    if (cases.len)
        memcpy(channel->cases, cases.data, cases.len);
    bool answered = link_request(&self->link, depth, cases.len, self->resets);
    self->resets = false;

    read_coverage(self);
    limits.edge_count = self->base.target.edge_count;
    limits.ns_per_cycle = ns_per_cycle(self);
    size_t len = MIN(channel->request.results_len, (uint32_t)CHANNEL_RESULTS_BYTES);
    size_t whole = records_read(&self->records, view_of(channel->results, len), &limits);
    mend_crash_maps(self, whole);
    bool ended_early =
        channel->request.needs_restart || (whole && channel->request.cursor < cases.len);
    if (whole < limits.case_count && (!answered || !ended_early)) {
        link_stop(&self->link);
        self->records.crashes[whole] = (struct crash){0};
        self->records.results[whole] =
            (struct result){.outcome = OUTCOME_HUNG, .crash = &self->records.crashes[whole]};
        whole++;
    }
    return whole;
}

/* Files that a child of the target changed stay changed. That is right for a state that the same
 * case leads to, and for nothing else. */
static void note_restart_need(struct snapshots *self, size_t depth_that_keeps_it) {
    struct channel_request *request = &self->link.channel->request;
    if (request->needs_restart)
        self->dirty_from = self->dirty_from == CLEAN ? depth_that_keeps_it
                                                     : MAX(self->dirty_from, depth_that_keeps_it);
    request->needs_restart = false;
}

static bool restart(struct snapshots *self, struct error *err) {
    self->restarts++;
    self->dirty_from = CLEAN;
    if (!link_start(&self->link, err))
        return error_prefix(err, "the target had to be started again");
    for (size_t depth = 0; depth < self->base.depth; depth++) {
        struct channel_case header;
        memcpy(&header, self->pushed[depth].data, sizeof header);
        struct records_limits limits = {.case_count = 1, .step_counts = &header.step_count};
        exchange(self, depth, buf_view(&self->pushed[depth]), limits);
        if (self->records.results->outcome != OUTCOME_IDLE) {
            error_set(err, ERROR_MACHINE,
                      "the target had to be started again, and then did not "
                      "take a conversation that it took before");
            return error_add(err, "Without the sandbox, files that its children changed stay so.");
        }
        note_restart_need(self, depth + 1);
    }
    return true;
}

static bool make_ready(struct snapshots *self, struct error *err) {
    size_t reached = self->base.depth + self->continues;
    note_restart_need(self, self->continues ? reached : reached + 1);
    bool clean = self->dirty_from == CLEAN || self->dirty_from <= reached;
    return (self->link.process && clean) || restart(self, err);
}

static unsigned flags_of_case(const struct buf *batch, size_t index) {
    struct channel_case header = {0};
    for (size_t at = 0, i = 0; i <= index; i++, at += header.size)
        memcpy(&header, batch->data + at, sizeof header);
    return header.flags;
}

static const struct result *snapshots_run(struct executor *executor, struct error *err) {
    struct snapshots *self = (struct snapshots *)executor;
    struct records_limits limits = {self->case_count, self->step_counts, 0, 0};
    const struct result *results = self->records.results;
    uint64_t began = channel_cycles();
    size_t whole = 0;
    probes_list(self->link.probes);
    /* A child of an earlier case may stop this batch before its first case. */
    while (!whole && limits.case_count && results) {
        if (make_ready(self, err))
            whole = exchange(self, executor->depth, buf_view(&self->batch), limits);
        else
            results = NULL;
    }
    if (whole) {
        unsigned flags = flags_of_case(&self->batch, whole - 1);
        bool idle = results[whole - 1].outcome == OUTCOME_IDLE;
        self->continues = idle && flags & CHANNEL_CONTINUES;
        note_restart_need(self, executor->depth + 1);
    }
    self->batch.len = self->case_count = 0;
    self->run_cycles += channel_cycles() - began;
    return results;
}

static void end_continuing(struct snapshots *self) {
    self->resets |= self->continues;
    if (self->continues && self->dirty_from == self->base.depth + 1)
        link_stop(&self->link);
    self->continues = false;
}

static const struct result *snapshots_push(struct executor *executor, const struct step *steps,
                                           size_t count, struct error *err) {
    struct snapshots *self = (struct snapshots *)executor;
    REQUIRE(!self->case_count);
    end_continuing(self);
    if (!encode_case(self, steps, count, case_with(0), true))
        return executor_run_one(executor, steps, count, case_with(0),
                                err); /* fails in the same way */
    buf_set(&self->pushed[executor->depth], buf_view(&self->batch));
    const struct result *result = snapshots_run(executor, err);
    executor->depth += result && result->outcome == OUTCOME_IDLE;
    return result;
}

/* The runtime learns of it with the next request. */
static bool snapshots_pop_to(struct executor *executor, size_t depth, struct error *err) {
    (void)err;
    end_continuing((struct snapshots *)executor);
    executor->depth = depth;
    return true;
}

static struct edge_site snapshots_edge_site(const struct executor *executor, uint32_t edge) {
    REQUIRE(edge < CHANNEL_MAX_EDGES);
    struct channel_site site = ((struct snapshots *)executor)->link.channel->coverage.sites[edge];
    return (struct edge_site){site.module, site.from, site.to};
}

static const char *snapshots_module_path(const struct executor *executor, uint32_t module) {
    struct snapshots *self = (struct snapshots *)executor;
    const struct channel_coverage *coverage = &self->link.channel->coverage;
    if (module >= MIN(coverage->module_count, (uint32_t)CHANNEL_MAX_MODULES))
        return NULL;
    if (coverage->modules[module].source == CHANNEL_BREAKPOINTS &&
        !coverage->modules[module].blocks)
        return "";
    return memcpy(self->module_path, coverage->modules[module].path, sizeof self->module_path - 1);
}

static int commonest_first(const void *a, const void *b) {
    uint64_t first = ((const struct channel_reason *)a)->count;
    uint64_t second = ((const struct channel_reason *)b)->count;
    return (first < second) - (first > second);
}

static void read_costly_call(const struct snapshots *self, struct costly_call *call) {
    const struct channel_costly_call *theirs = &self->link.channel->costly_call;
    char *name = theirs->count
                     ? seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)theirs->number)
                     : NULL;
    snprintf(call->name, sizeof call->name, "%s", name ?: "");
    snprintf(call->reason, sizeof call->reason, "%.*s", (int)sizeof theirs->reason - 1,
             theirs->reason);
    memcpy(call->place.registers, theirs->place.registers, sizeof call->place.registers);
    call->place.stack =
        view_slice(view_of(theirs->stack, sizeof theirs->stack), 0, theirs->stack_len);
    struct view maps = view_slice(view_of(theirs->maps, sizeof theirs->maps), 0, theirs->maps_len);
    self->costly_call_maps->len = 0;
    probes_mend_maps(self->link.probes, maps, self->costly_call_maps);
    call->place.maps = buf_view(self->costly_call_maps);
    free(name);
}

static void snapshots_stats(const struct executor *executor, struct executor_stats *stats) {
    const struct snapshots *self = (const struct snapshots *)executor;
    struct channel_stats theirs = self->link.channel->stats;
    stats->forks = theirs.forks;
    stats->child_timeouts = theirs.child_timeouts;
    stats->clone_pid = (int)theirs.clone_pid;
    stats->restarts = self->restarts;
    read_costly_call(self, &stats->costly_call);
    stats->run_ns = (uint64_t)((double)self->run_cycles * ns_per_cycle(self));
    if (self->run_cycles)
        stats->target_share = MIN(1.0, (double)theirs.target_cycles / (double)self->run_cycles);
    qsort(theirs.fork_reasons, COUNT_OF(theirs.fork_reasons), sizeof *theirs.fork_reasons,
          commonest_first);
    for (size_t i = 0; i < EXECUTOR_MAX_FORK_REASONS && theirs.fork_reasons[i].count; i++) {
        struct fork_reason *reason = &stats->fork_reasons[stats->fork_reason_count++];
        reason->count = theirs.fork_reasons[i].count;
        for (size_t k = 0; k + 1 < sizeof reason->name && theirs.fork_reasons[i].name[k]; k++)
            reason->name[k] = isprint((uint8_t)theirs.fork_reasons[i].name[k])
                                  ? theirs.fork_reasons[i].name[k]
                                  : '?';
    }
}

static void snapshots_set_timeout(struct executor *executor, uint32_t timeout_ms) {
    ((struct snapshots *)executor)->link.config.timeout_ms = timeout_ms;
}

static void snapshots_mark_known(struct executor *executor, uint32_t feature) {
    struct runtime_link *link = &((struct snapshots *)executor)->link;
    uint8_t *known = &link->channel->coverage.known[feature_edge(feature)];
    if (!*known)
        probes_mark_known(link->probes, feature_edge(feature));
    *known |= 1U << feature % FEATURE_BUCKETS;
}

static void snapshots_measure_peaks(struct executor *executor, unsigned kinds) {
    ((struct snapshots *)executor)->link.peak_kinds = kinds;
}

static void snapshots_mark_peak(struct executor *executor, struct peak peak) {
    ((struct snapshots *)executor)->link.channel->peak_records[peak.kind][peak.site] = peak.level;
}

static void snapshots_ignore(struct executor *executor, unsigned outcomes) {
    ((struct snapshots *)executor)->link.ignored = outcomes;
}

static void snapshots_monitor(struct executor *executor, unsigned monitors,
                              struct monitor_aim aim) {
    struct runtime_link *link = &((struct snapshots *)executor)->link;
    link->monitors = monitors;
    link->aim = aim;
}

static void snapshots_private_files(const struct executor *executor, struct strings *paths) {
    struct runtime_link *link = &((struct snapshots *)executor)->link;
    link_read_private_files(link);
    for (size_t i = 0; i < link->private_files.len; i++)
        if (!strings_contain(paths, link->private_files.items[i]))
            strings_add(paths, link->private_files.items[i]);
}

/* After a case that stopped the target, only its program is left to tell. */
static unsigned snapshots_sanitizers(const struct executor *executor) {
    const struct runtime_link *link = &((const struct snapshots *)executor)->link;
    return link->process ? process_sanitizers(link->process)
                         : sanitizers_in_file(link->launch.program);
}

static bool snapshots_try_settings(struct executor *executor, const struct settings *settings,
                                   bool clean, struct try_report *report) {
    struct snapshots *self = (struct snapshots *)executor;
    executor->depth = 0;
    self->resets = self->continues = false;
    self->dirty_from = CLEAN;
    bool started = frozen_try(&self->link, settings, clean, report);
    if (started)
        read_target(self);
    return started;
}

/* Without the sandbox, the files are put back before the target goes. */
static void snapshots_free(struct executor *executor) {
    struct snapshots *self = (struct snapshots *)executor;
    if (self->link.process && self->link.config.no_sandbox &&
        !link_request(&self->link, 0, 0, true))
        link_stop(&self->link);
    link_close(&self->link);
    for (size_t i = 0; i < EXECUTOR_MAX_DEPTH; i++)
        buf_free(&self->pushed[i]);
    buf_free(&self->mended);
    buf_free(self->costly_call_maps);
    free(self->costly_call_maps);
    arena_free(&self->mended_maps);
    records_free(&self->records);
    buf_free(&self->batch);
    free(self);
}

static const struct backend backend = {
    .free = snapshots_free,
    .edge_site = snapshots_edge_site,
    .module_path = snapshots_module_path,
    .stats = snapshots_stats,
    .set_timeout = snapshots_set_timeout,
    .mark_known = snapshots_mark_known,
    .measure_peaks = snapshots_measure_peaks,
    .mark_peak = snapshots_mark_peak,
    .ignore = snapshots_ignore,
    .monitor = snapshots_monitor,
    .private_files = snapshots_private_files,
    .sanitizers = snapshots_sanitizers,
    .add = snapshots_add,
    .run = snapshots_run,
    .push = snapshots_push,
    .pop_to = snapshots_pop_to,
    .try_settings = snapshots_try_settings,
};

/* A server may only have asked whether it runs under inetd, and then failed for another reason. */
static bool serves_on_stdio(struct snapshots *self) {
    struct runtime_link *link = &self->link;
    struct error ignored;
    link->config.socket_source = SOCKET_ON_STDIO;
    if (!launch_hand_socket(&link->launch, &link->config, &ignored) || !link_start(link, &ignored))
        return false;
    read_target(self);
    const struct step opening = {.kind = STEP_OPEN, .connection = 1};
    const struct result *result =
        executor_run_one(&self->base, &opening, 1, case_with(0), &ignored);
    if (!result || !result->step_count)
        return false;
    const struct step_result *greeted = &result->steps[0];
    return greeted->reply_count ? greeted->replies[0].data.len : result->outcome == OUTCOME_IDLE;
}

/* After a first start has failed, tries what that suggests. It may add a hint to the error. */
static bool start_otherwise(struct snapshots *self, struct error *first) {
    struct runtime_link *link = &self->link;
    const struct channel_target *target = &link->channel->target;
    struct endpoint dialled = link_endpoint_from(&target->dialled);
    bool has_no_way_in =
        !target->listener_count && !link->config.client && !link->config.socket_source;
    bool is_peer = target->is_peer && dialled.transport;
    if (has_no_way_in && (is_peer || launch_is_client(&link->config, &dialled, first))) {
        link->config.client = true;
        link->config.port = dialled;
        return link_start(link, &(struct error){0});
    }
    if (!target->wants_input)
        return false;
    if (has_no_way_in)
        return serves_on_stdio(self);
    link->launch.holds_input = true;
    return link_start(link, &(struct error){0});
}

struct executor *snapshot_executor_start(const struct executor_config *config, bool *never_reads,
                                         struct error *err) {
    struct snapshots *self = NEW(struct snapshots);
    self->base.backend = &backend;
    self->costly_call_maps = NEW(struct buf);
    self->dirty_from = CLEAN;
    self->born_ns = clock_now_ns();
    self->born_cycles = channel_cycles();
    struct error why = {0};
    bool started = link_open(&self->link, config, &why) &&
                   (link_start(&self->link, &why) || start_otherwise(self, &why));
    if (started && self->link.channel->target.misses_neighbour)
        started = launch_explain_miss(&self->link.launch, &why);
    if (!started) {
        *err = why;
        *never_reads = self->link.never_reads;
        snapshots_free(&self->base);
        return NULL;
    }
    read_target(self);
    return &self->base;
}
