#include "engine/engine.h"

#include "engine/schedule.h"
#include "engine/tables.h"
#include "engine/turn.h"

enum {
    /* A visit lasts this many times as long as a change of state, which so takes under 2%. */
    VISIT_PER_SWITCH = 64,
    ASSUMED_SWITCH_NS = 1000000, /* in a repeatable run */
    /* But while all is new, no visit takes more than this part of the run so far. */
    EARLY_VISIT_PART = 16,
    HALF_LIFE_VISITS = 6,
    IDLE_TURNS_PER_VISIT = 8,
    MAX_IDLE_TURNS = 4000,
    SEED_FLIGHTS = 32,
};

struct engine {
    struct engine_config config;
    struct rng rng;
    struct corpus corpus;
    struct runner runner;
    struct schedule schedule;
    struct strategies strategies;
    struct solver solver;
    struct dictionary described_words;
    struct mutator mutator;
    struct batch batch;

    struct node *prefix;     /* of the current visit, or NULL between visits */
    struct node *approached; /* where the last conversation that was added left the tree */
    uint64_t replayed_ns;    /* for such conversations, and avoidably */
    uint64_t visit_end_ns;
    uint64_t fuzzed_ns; /* as the schedule counts it */
    uint64_t idle_turns;
    uint64_t execs;
    uint64_t switches;
    uint64_t switch_ns;
    uint64_t slowest_seed_ns;
    size_t paths_added;
    bool prepared;
};

struct engine *engine_new(const struct engine_config *config) {
    struct engine *engine = NEW(struct engine);
    engine->config = *config;
    engine->rng.state = config->seed;
    engine->schedule.config = config->schedule;
    corpus_init(&engine->corpus, config);
    runner_init(&engine->runner, config, &engine->corpus.tree.root);

    unsigned allowed = config->strategies ? config->strategies : (1U << STRATEGY_COUNT) - 1;
    if (config->schedule.kind == SCHEDULE_ONLY)
        allowed &= ~(1U << STRATEGY_SEQUENCE);
    strategies_init(&engine->strategies, allowed, config->spec);
    for (size_t i = 0; config->spec && i < spec_word_count(config->spec); i++)
        dictionary_add(&engine->described_words, spec_word(config->spec, i));

    engine->mutator = (struct mutator){
        .corpus = &engine->corpus,
        .runner = &engine->runner,
        .strategies = &engine->strategies,
        .rng = &engine->rng,
        .sources = {.dictionaries = {config->words, config->strings, &engine->described_words,
                                     &engine->solver.words}},
        .custom = config->custom,
        .reconnects = !engine->corpus.states.harness,
    };
    engine->batch.hooks = &engine->config.hooks;
    engine->batch.oracles = config->oracles;
    engine->batch.corpus = &engine->corpus;
    engine->batch.runner = &engine->runner;
    engine->batch.mutator = &engine->mutator;
    engine->batch.now_ns = config->now_ns;
    engine->batch.solver = &engine->solver;
    return engine;
}

void engine_free(struct engine *engine) {
    if (!engine)
        return;
    batch_free(&engine->batch);
    mutator_free(&engine->mutator);
    dictionary_free(&engine->described_words);
    solver_free(&engine->solver);
    strategies_free(&engine->strategies);
    runner_free(&engine->runner);
    corpus_free(&engine->corpus);
    free(engine);
}

static void end_visit(struct engine *engine) {
    if (engine->prefix)
        queue_review(&engine->prefix->after.state->queue);
    engine->prefix = NULL;
}

/* The node in which the conversation leaves the tree. */
static struct node *known_part(struct tree *tree, const struct talk *talk) {
    struct node *node = &tree->root;
    for (struct node *next; node->depth < talk->steps.len &&
                            (next = tree_find(tree, node, &talk->steps.items[node->depth]));)
        node = next;
    return node;
}

/* Another worker's finds come in runs from one visit, and so begin alike. What two in a row have in
 * common is frozen, once playing it again and again has cost as much as that. */
static bool approach(struct engine *engine, struct node *prefix, struct error *err) {
    struct runner *runner = &engine->runner;
    size_t depth = executor_depth(runner->executor);
    while (!node_leads_to(runner->snapshots[depth], prefix))
        depth--;
    struct node *snapshot = runner->snapshots[depth];
    struct node *common = engine->approached ? engine->approached : snapshot;
    while (!node_leads_to(common, prefix))
        common = common->parent;
    for (const struct node *node = common; node->depth > snapshot->depth; node = node->parent)
        engine->replayed_ns += node->cost_ns;
    if (common->depth > snapshot->depth && engine->replayed_ns >= ASSUMED_SWITCH_NS) {
        snapshot = common;
        engine->replayed_ns = 0;
    }
    engine->approached = prefix;
    if (!runner_freeze_at(runner, snapshot, err))
        return false;
    runner_set_prefix(runner, prefix);
    return true;
}

bool engine_add(struct engine *engine, const struct talk *talk, enum arrival arrival,
                struct error *err) {
    struct tree *tree = &engine->corpus.tree;
    struct node *prefix = arrival == ARRIVAL_SHARED ? known_part(tree, talk) : &tree->root;
    struct take *take = &engine->batch.take;
    if (prefix->depth && prefix->depth == talk->steps.len)
        return true;
    end_visit(engine);
    if (!approach(engine, prefix, err) ||
        !batch_play(&engine->batch, talk->steps.items + prefix->depth,
                    talk->steps.len - prefix->depth, case_with(CASE_ALL_FEATURES), err))
        return false;
    if (!take->result.crash)
        engine->slowest_seed_ns = MAX(engine->slowest_seed_ns, take->result.elapsed_ns);

    struct admission_request request = {.changed = NO_STEP, .shared = arrival == ARRIVAL_SHARED};
    if (arrival == ARRIVAL_SEED || arrival == ARRIVAL_SAVED_SEED)
        request =
            (struct admission_request){talk->steps.len, NOVELTY_MINOR, SIZE_MAX, .seed = true};
    struct admission admission = corpus_admit(&engine->corpus, prefix, take, &request);
    return arrival != ARRIVAL_SEED || !admission.last ||
           batch_announce(&engine->batch, admission.last, err);
}

/* Consumes the conversation. */
static bool add_own_seed(struct engine *engine, struct talk *talk, struct error *err) {
    bool added = engine_add(engine, talk, ARRIVAL_SEED, err);
    talk_free(talk);
    return added;
}

static bool add_flights(struct engine *engine, struct error *err) {
    struct talk talk = {0};
    talk_add(&talk, STEP_OPEN, 1);
    for (size_t i = 0; i < SEED_FLIGHTS; i++)
        talk_add(&talk, STEP_PASS, 1);
    return add_own_seed(engine, &talk, err);
}

static bool has_wait(const struct talk *talk) {
    VEC_EACH (step, &talk->steps)
        if (step->kind == STEP_WAIT)
            return true;
    return false;
}

/* Where time is real, a path with a wait would hold up the start, and every case behind it. */
static bool add_paths(struct engine *engine, struct error *err) {
    const struct spec *spec = engine->config.spec;
    const struct engine_hooks *hooks = &engine->config.hooks;
    for (size_t first = engine->paths_added; engine->paths_added < spec_path_count(spec);) {
        if (engine->paths_added > first && hooks->goes_on && !hooks->goes_on(hooks->owner))
            break;
        struct talk talk = {0};
        spec_path_to_talk(spec, spec_path(spec, engine->paths_added++), &talk);
        if (!executor_target(engine->config.executor)->can.virtual_time && has_wait(&talk))
            talk_free(&talk);
        else if (!add_own_seed(engine, &talk, err))
            return false;
    }
    return true;
}

/* A line of text and some bytes that all differ, so that comparisons can be traced to them. */
static bool add_generic_seeds(struct engine *engine, struct error *err) {
    uint8_t counting[32];
    for (size_t i = 0; i < sizeof counting; i++)
        counting[i] = (uint8_t)i;
    static const uint8_t zeros[32];
    const struct view messages[] = {view_of_text("word other 123\r\n"),
                                    view_of(counting, sizeof counting),
                                    view_of(zeros, sizeof zeros)};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        struct talk talk = {0};
        talk_add(&talk, STEP_OPEN, 1);
        talk_add_send(&talk, 1, messages[i]);
        if (!add_own_seed(engine, &talk, err))
            return false;
    }
    return true;
}

bool engine_prepare(struct engine *engine, struct error *err) {
    const struct spec *spec = engine->config.spec;
    if (engine->prepared)
        return true;
    if (engine->corpus.states.harness) {
        engine->prepared = true;
        return add_flights(engine, err);
    }
    if (spec && !add_paths(engine, err))
        return false;
    engine->prepared = !spec || engine->paths_added == spec_path_count(spec);
    return engine->corpus.messages.len || add_generic_seeds(engine, err);
}

bool engine_prepared(const struct engine *engine) {
    return engine->prepared;
}

static uint64_t visit_ns(const struct engine *engine) {
    uint64_t switch_ns = engine->config.repeatable || !engine->switches
                             ? ASSUMED_SWITCH_NS
                             : engine->switch_ns / engine->switches;
    return MIN(VISIT_PER_SWITCH * switch_ns, engine->fuzzed_ns / EARLY_VISIT_PART) + 1;
}

static bool explain_dead_end(const struct engine *engine, struct error *err) {
    const struct schedule_config *schedule = &engine->config.schedule;
    if (schedule->kind == SCHEDULE_ONLY && engine->corpus.seed_flights < schedule->only) {
        error_set(err, ERROR_INPUT, "--schedule only:%u needs a seed with that many messages",
                  schedule->only);
        return error_add(err, "The longest seed delivers %u.", engine->corpus.seed_flights);
    }
    if (engine->idle_turns >= MAX_IDLE_TURNS && engine->corpus.messages.len) {
        error_set(err, ERROR_INPUT, "the chosen strategies can change none of the messages");
        return error_add(err, "Head mutation needs a description with a HEAD block, and "
                              "--schedule only:N rules out sequence mutation.");
    }
    error_set(err, ERROR_MACHINE, "the target ends or hangs up before it reads any message");
    return error_add(err, "`backtalk replay` shows what it does with a conversation.");
}

static bool begin_visit(struct engine *engine, struct error *err) {
    const struct engine_config *config = &engine->config;
    uint64_t start_ns = config->now_ns();
    struct node *prefix = schedule_next(&engine->schedule, &engine->corpus.states,
                                        &engine->corpus.tree, &engine->rng);
    if (!prefix)
        return explain_dead_end(engine, err);
    bool moves = prefix != runner_snapshot(&engine->runner);
    if (!runner_freeze_at(&engine->runner, prefix, err))
        return false;
    /* An empty case starts the new state's worker, which is part of the change's cost. */
    if (moves && !executor_reset(config->executor, err))
        return false;
    engine->prefix = prefix;
    engine->switch_ns += config->now_ns() - start_ns;
    engine->switches += moves;
    engine->visit_end_ns = engine->fuzzed_ns + visit_ns(engine);
    return true;
}

bool engine_turn(struct engine *engine, uint64_t max_execs, struct error *err) {
    if (!engine->prefix && !begin_visit(engine, err))
        return false;
    struct node *prefix = engine->prefix;
    REQUIRE(prefix);
    struct turn turn = {&engine->batch, &engine->config, max_execs,
                        HALF_LIFE_VISITS * MAX(visit_ns(engine), (uint64_t)TURN_NS)};
    engine->batch.stopping = false;
    uint64_t start_ns = turn_meter(&engine->config, &engine->runner);
    bool done = turn_take(&turn, prefix, err);
    engine->fuzzed_ns += turn_meter(&engine->config, &engine->runner) - start_ns;

    uint64_t execs = max_execs - turn.execs_left;
    engine->execs += execs;
    engine->idle_turns = execs ? 0 : engine->idle_turns + 1;
    if (engine->idle_turns % IDLE_TURNS_PER_VISIT == IDLE_TURNS_PER_VISIT - 1 ||
        engine->fuzzed_ns >= engine->visit_end_ns || schedule_interrupts(&engine->schedule))
        end_visit(engine);
    return done && (engine->idle_turns < MAX_IDLE_TURNS || explain_dead_end(engine, err));
}

bool engine_between_visits(const struct engine *engine) {
    return !engine->prefix;
}

struct engine_counts engine_counts(const struct engine *engine) {
    const struct coverage *coverage = &engine->corpus.coverage;
    return (struct engine_counts){
        .execs = engine->execs,
        .messages = engine->runner.messages,
        .progressions = engine->runner.progressions,
        .regressions = engine->runner.regressions,
        .slowest_seed_ns = engine->slowest_seed_ns,
        .switch_ns = engine->switch_ns,
        .crash_ns = (uint64_t)MAX(engine->batch.crash_cost.total_ns, (int64_t)0),
        .blocks = coverage->blocks.len,
        .edges = coverage->edges,
        .states = engine->corpus.states.list.len,
        .stability = coverage_stability(coverage),
        .unstable_edges = coverage->unstable_edges.items,
        .unstable_count = coverage->unstable_edges.len,
    };
}

const char *engine_first_sight(const struct engine *engine, size_t index, uint32_t *edge) {
    const struct coverage *coverage = &engine->corpus.coverage;
    if (index >= coverage->reached.len)
        return NULL;
    struct reached_edge first = coverage->reached.items[index];
    *edge = first.edge;
    return state_name(first.state);
}

void engine_tabulate(const struct engine *engine, json_t *stats) {
    json_object_set_new(stats, "state_table", table_of_states(&engine->corpus.states));
    json_object_set_new(stats, "strategies", table_of_strategies(&engine->strategies));
    json_object_set_new(stats, "message_table",
                        table_of_messages(&engine->strategies, engine->config.spec));
}
