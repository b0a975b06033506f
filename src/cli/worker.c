#include "cli/worker.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/keywords.h"
#include "cli/option_table.h"
#include "engine/schedule.h"
#include "spec/bundled.h"
#include "spec/dissect.h"
#include "store/description.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_DICTIONARY_BYTES = 64 << 20,
    MIN_TIMEOUT_MS = 100,
    MAX_TIMEOUT_MS = 1000,
    TIMEOUT_PER_SEED = 10,
    PROFILE_PART = 40, /* of a limited run, for each state */
    PROFILE_MS = 10000,
    MAX_QUEUE_CYCLES = 2,
    MAX_ENTRIES = 256,
};

static bool load_dictionary(struct dictionary *words, const char *path, struct error *err) {
    struct buf text = {0};
    bool loaded = file_read(path, MAX_DICTIONARY_BYTES, &text, err) &&
                  dictionary_parse(words, path, buf_view(&text), err);
    buf_free(&text);
    return loaded;
}

static uint64_t given_or(uint64_t given, uint64_t otherwise) {
    return given ? given : otherwise;
}

static bool read_schedule(struct schedule_config *schedule, const struct options *options,
                          struct error *err) {
    static const char *const profile_options[] = {"--start-state", "--profile-time",
                                                  "--max-queue-cycles", "--max-entries"};
    uint64_t profile_ms = options->time_ms ? options->time_ms / PROFILE_PART : PROFILE_MS;
    bool by_execs = options->execs && !options->profile_ms;
    *schedule = (struct schedule_config){
        .start_flight = (uint32_t)options->start_state,
        .profile_ns = given_or(options->profile_ms, profile_ms) * 1000000,
        .profile_execs = by_execs ? options->execs / PROFILE_PART : UINT64_MAX,
        .max_cycles = given_or(options->max_queue_cycles, MAX_QUEUE_CYCLES),
        .max_entries = given_or(options->max_entries, MAX_ENTRIES),
    };
    if (options->schedule && !schedule_parse(options->schedule, schedule, err))
        return false;
    for (size_t i = 0; schedule->kind != SCHEDULE_PROFILE && i < COUNT_OF(profile_options); i++)
        if (options_given(options, profile_options[i]))
            return error_set(err, ERROR_INPUT, "%s needs --schedule profile", profile_options[i]);
    return true;
}

static bool load_description(struct fuzz_inputs *inputs, const struct options *options,
                             struct error *err) {
    inputs->spec = spec_load(&options->protocols, &options->variables, err);
    if (!inputs->spec)
        return false;
    fputs(spec_warnings(inputs->spec), stderr);
    VEC_EACH (seed, &inputs->seeds.list)
        dissect_talk(inputs->spec, &seed->talk, seed_may_need_cutting(seed));
    return true;
}

static bool has_variable(const struct options *options, const char *pair) {
    VEC_EACH (given, &options->variables)
        if (strncmp(*given, pair, strcspn(pair, "=") + 1) == 0)
            return true;
    return false;
}

/* Sets -p and --set as the seed's notes have them, unless a description is not to be found. */
static bool adopt_notes(const struct seed *seed, struct options *options, struct error *err) {
    struct strings found = {0};
    char *folder = path_parent(seed->path);
    description_find_all(folder, &seed->notes.protocols, &found);
    bool ok = true;
    if (found.len == seed->notes.protocols.len) {
        VEC_EACH (protocol, &found)
            ok = ok && option_set(option_find("--protocol"), *protocol, options, err);
        VEC_EACH (pair, &seed->notes.variables)
            ok = ok && (has_variable(options, *pair) ||
                        option_set(option_find("--set"), *pair, options, err));
        fputs("Using the description that the seeds name (-p or --no-guess overrides).\n", stderr);
    }
    free(folder);
    strings_free(&found);
    return ok;
}

static bool adopt_description(const struct seeds *seeds, struct options *options,
                              struct error *err) {
    VEC_EACH (seed, &seeds->list)
        if (seed->notes.protocols.len)
            return adopt_notes(seed, options, err);
    return true;
}

bool fuzz_inputs_load(struct fuzz_inputs *inputs, struct options *options, struct error *err) {
    if (!read_schedule(&inputs->schedule, options, err) ||
        !options_oracles(options, &inputs->oracles, err))
        return false;
    inputs->seeds.port = options->port;
    if (!seeds_load_all(&inputs->seeds, &options->seeds, err))
        return false;
    text_warn_all(&inputs->seeds.skipped);
    VEC_EACH (path, &options->dictionaries)
        if (!load_dictionary(&inputs->words, *path, err))
            return false;
    if (options->mutator && !(inputs->mutator = afl_mutator_load(options->mutator, err)))
        return false;
    if (!options->protocols.len && !options->no_guess &&
        !adopt_description(&inputs->seeds, options, err))
        return false;
    return options->protocols.len == 0 || load_description(inputs, options, err);
}

static void set_unless_given(struct options *options, const char *name, struct buf *value) {
    if (value->len && !options_given(options, name))
        REQUIRE(option_set(option_find(name), buf_text(value), options, &(struct error){0}));
    buf_free(value);
}

void fuzz_inputs_adopt_world(const struct fuzz_inputs *inputs, struct options *options) {
    struct buf seed = {0}, date = {0};
    VEC_EACH (recorded, &inputs->seeds.list) {
        if (!recorded->talk.environment.seed || recorded->notes.found.execs)
            continue;
        buf_printf(&seed, "%" PRIu64, recorded->talk.environment.seed);
        if (recorded->talk.environment.clock_s > 0)
            quantity_format_date(&date, (uint64_t)recorded->talk.environment.clock_s);
        break;
    }
    set_unless_given(options, "--target-seed", &seed);
    set_unless_given(options, "--clock", &date);
}

void fuzz_inputs_free(struct fuzz_inputs *inputs) {
    if (inputs->spec)
        spec_free(inputs->spec);
    afl_mutator_free(inputs->mutator);
    seeds_free(&inputs->seeds);
    dictionary_free(&inputs->words);
}

bool fuzz_inputs_guess(struct fuzz_inputs *inputs, struct options *options,
                       struct executor *executor, struct error *err) {
    const struct target_info *target = executor_target(executor);
    if (inputs->spec)
        return true;
    struct guess guess = {0};
    if (!options->no_guess && !target->harness) {
        const struct step open = {.kind = STEP_OPEN, .connection = 1};
        const struct result *result = executor_run_one(executor, &open, 1, case_with(0), err);
        if (!result)
            return false;
        bool greets = result->step_count && result->steps[0].reply_count;
        guess = bundled_guess(greets ? result->steps[0].replies[0].data : view_of(NULL, 0),
                              &target->listeners[0]);
    }
    if (!guess.name) {
        VEC_EACH (seed, &inputs->seeds.list)
            if (!target->harness && target->listeners[0].transport != TRANSPORT_UDP)
                seed_split_text(seed);
        return options->variables.len == 0 ||
               error_set(err, ERROR_INPUT, "--set needs a description; name one with -p");
    }
    fprintf(stderr, "Using the description %s, guessed from the %s (-p or --no-guess overrides).\n",
            guess.name, guess.reason);
    strings_add(&options->protocols, guess.name);
    return load_description(inputs, options, err);
}

void worker_free(struct worker *worker) {
    engine_free(worker->engine);
    dictionary_free(&worker->strings);
    unstable_free(&worker->unstable);
    reach_free(worker->reach);
    if (worker->executor)
        executor_free(worker->executor);
    *worker = (struct worker){0};
}

void worker_begin(struct worker *worker, const struct options *options,
                  const struct fuzz_inputs *inputs, struct engine_hooks hooks, uint64_t salt) {
    bool seeded = options_given(options, "--random-seed");
    uint64_t seed = seeded ? options->random_seed : clock_now_ns() ^ (uint64_t)getpid() << 40;
    seed = view_hash(view_of(&seed, sizeof seed), salt);
    struct schedule_config schedule = inputs->schedule;
    schedule.lane = worker->lane;
    schedule.lanes = (uint32_t)options->jobs;
    worker->start_ns = clock_now_ns();
    worker->reach = reach_new();
    worker->engine = engine_new(&(struct engine_config){
        .executor = worker->executor,
        .oracles = oracles_arm(inputs->oracles, worker->executor),
        .spec = inputs->spec,
        .words = &inputs->words,
        .strings = &worker->strings,
        .strategies = options->strategies,
        .no_comparisons = options->no_comparisons,
        .signal = (enum state_signal)options->state_signal,
        .schedule = schedule,
        .custom = afl_mutator_begin(inputs->mutator, (unsigned)seed),
        .seed = seed,
        .now_ns = clock_now_ns,
        .repeatable = seeded && options->execs && options->jobs <= 1,
        .hooks = hooks,
    });
}

bool worker_seed(struct worker *worker, const struct options *options,
                 const struct fuzz_inputs *inputs, struct error *err) {
    VEC_EACH (seed, &inputs->seeds.list)
        if (!engine_add(worker->engine, &seed->talk, ARRIVAL_SEED, err))
            return false;
    if (!engine_prepare(worker->engine, err))
        return false;
    keywords_gather(&worker->strings, options, worker->executor, worker->engine);
    if (!options->timeout_ms) {
        uint64_t ms = engine_counts(worker->engine).slowest_seed_ns * TIMEOUT_PER_SEED / 1000000;
        ms = MIN(MAX(ms, (uint64_t)MIN_TIMEOUT_MS), (uint64_t)MAX_TIMEOUT_MS);
        executor_set_timeout(worker->executor, (uint32_t)ms);
    }
    return true;
}

static json_t *count_if(bool measured, uint64_t count) {
    return measured ? json_integer((json_int_t)count) : json_null();
}

static void add_coverage(json_t *stats, const struct target_info *target,
                         const struct engine_counts *counts) {
    static const char *const sources[] = {
        [COVERAGE_NONE] = "none",         [COVERAGE_COUNTERS] = "counters",
        [COVERAGE_TRACE_PC] = "trace-pc", [COVERAGE_BREAKPOINTS] = "breakpoints",
        [COVERAGE_AFL] = "afl",
    };
    bool measured = target->coverage != COVERAGE_NONE;
    json_object_set_new(stats, "coverage_source", json_string(sources[target->coverage]));
    json_object_set_new(stats, "blocks",
                        count_if(measured && target->coverage != COVERAGE_AFL, counts->blocks));
    json_object_set_new(stats, "blocks_total",
                        count_if(target->blocks_total, target->blocks_total));
    json_object_set_new(
        stats, "edges",
        count_if(measured && target->coverage != COVERAGE_BREAKPOINTS, counts->edges));
    json_object_set_new(
        stats, "edges_total",
        count_if(target->coverage == COVERAGE_COUNTERS || target->coverage == COVERAGE_AFL,
                 target->edge_count));
    json_object_set_new(stats, "stability", measured ? json_real(counts->stability) : json_null());
}

static void add_listener(json_t *stats, const struct target_info *target) {
    struct buf text = {0};
    if (!target->harness)
        endpoint_format(&target->listeners[0], &text);
    json_object_set_new(stats, "listener", text.len ? json_string(buf_text(&text)) : json_null());
    buf_free(&text);
}

static void add_reach(json_t *stats, struct worker *worker) {
    uint32_t edge = 0;
    for (const char *state;
         (state = engine_first_sight(worker->engine, worker->edges_placed, &edge));
         worker->edges_placed++) {
        struct edge_site site = executor_edge_site(worker->executor, edge);
        const char *module = executor_module_path(worker->executor, site.module);
        if (module && executor_target(worker->executor)->coverage != COVERAGE_AFL)
            reach_add(worker->reach, module, site.to, state);
    }
    json_object_set(stats, REACH_TABLE, reach_table(worker->reach));
}

json_t *worker_stats(struct worker *worker) {
    const struct target_info *target = executor_target(worker->executor);
    struct engine_counts counts = engine_counts(worker->engine);
    struct executor_stats executed = {0};
    executor_stats(worker->executor, &executed);
    double elapsed_ns = (double)(clock_now_ns() - worker->start_ns + 1);

    json_t *stats = json_pack("{ss}", "executor", executor_kind_name(target->kind));
    add_listener(stats, target);
    add_coverage(stats, target, &counts);
    const struct {
        const char *name;
        uint64_t count;
    } totals[] = {
        {"execs", counts.execs},
        {"messages", counts.messages},
        {"states", counts.states},
        {"progressions", counts.progressions},
        {"regressions", counts.regressions},
        {"forks", executed.forks},
        {"restarts", executed.restarts},
    };
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        json_object_set_new(stats, totals[i].name, count_if(true, totals[i].count));
    json_object_set_new(stats, "target_share",
                        json_real(executed.target_share * (double)executed.run_ns / elapsed_ns));
    json_object_set_new(stats, "switch_share", json_real((double)counts.switch_ns / elapsed_ns));
    json_object_set_new(stats, "crash_share", json_real((double)counts.crash_ns / elapsed_ns));

    json_t *spent = json_object();
    for (size_t i = 0; i < executed.spent_count; i++)
        json_object_set_new(spent, executed.spent[i].name, count_if(true, executed.spent[i].count));
    json_object_set_new(stats, "workers_spent", spent);
    json_object_set_new(stats, "unstable_table",
                        unstable_table(&worker->unstable, worker->executor, counts.unstable_edges,
                                       counts.unstable_count));
    engine_tabulate(worker->engine, stats);
    add_reach(stats, worker);
    return stats;
}
