#include "cli/survey.h"

#include "engine/states.h"
#include "exec/layered.h"
#include "exec/vet.h"
#include "play/player.h"
#include "spec/spec.h"

_Static_assert((int)SURVEY_TAKEN == CENSUS_TAKEN && (int)SURVEY_NOT_TAKEN == CENSUS_NOT_TAKEN,
               "the events agree");

struct survey {
    const struct survey_plan *plan;
    struct census *census;
    enum census_round round;

    struct executor_config config;
    struct executor *executor;
    VEC(struct census_module *) modules; /* by the executor's numbers; NULL until it is in use */
    struct player *player;
    struct play play;

    struct tree tree;
    struct states states;
    struct node *node; /* the steps that have been played of the present conversation */
};

static void learn_modules(struct survey *survey) {
    const char *path;
    for (uint32_t i = 0; (path = executor_module_path(survey->executor, i)); i++) {
        if (i == survey->modules.len)
            VEC_PUSH(&survey->modules, NULL);
        if (*path && !survey->modules.items[i])
            survey->modules.items[i] = census_module(survey->census, path);
    }
}

/* A place of which the census has heard enough is marked as known, and traps no more. */
static void note(struct survey *survey, const struct step_result *result, const char *state_name) {
    witness state = census_state(survey->census, state_name);
    learn_modules(survey);
    for (size_t i = 0; i < result->feature_count; i++) {
        uint32_t edge = feature_edge(result->features[i]);
        unsigned event = result->features[i] % FEATURE_BUCKETS;
        struct edge_site site = executor_edge_site(survey->executor, edge);
        struct census_module *module =
            site.module < survey->modules.len ? survey->modules.items[site.module] : NULL;
        if (module && event <= SURVEY_NOT_TAKEN)
            census_note(survey->census, module, site.to, (enum census_event)event, state);
        if (!module || !census_wants(module, site.to, survey->round))
            executor_mark_known(survey->executor, result->features[i]);
    }
}

static void after_step(void *context, struct executor *executor, const struct step_result *result) {
    (void)executor;
    struct survey *survey = context;
    const struct step *step = &survey->play.talk.steps.items[survey->play.talk.steps.len - 1];
    struct node *before = survey->node;
    note(survey, result, before->after.state ? before->after.state->name : "connecting");
    if (!(survey->node = tree_find(&survey->tree, before, step))) {
        survey->node = tree_add(&survey->tree, before, step);
        states_enter(&survey->states, survey->node, result, false);
    }
}

/* What ran at the start comes with the first step, so let that be one that does nothing. */
static bool start(struct survey *survey, struct error *err) {
    executor_free(survey->executor);
    survey->modules.len = 0;
    survey->executor =
        executor_with_layer(executor_start(&survey->config, err), survey->plan->spec);
    if (!survey->executor)
        return false;
    player_borrow(survey->player, survey->executor);
    survey->states.harness = executor_target(survey->executor)->harness;
    const struct step nothing = {.kind = STEP_WAIT, .connection = 1};
    const struct result *result =
        executor_run_one(survey->executor, &nothing, 1, case_with(0), err);
    if (result && result->step_count)
        note(survey, &result->steps[0], CENSUS_START_UP);
    return result;
}

static bool play(struct survey *survey, size_t index, struct error *err) {
    struct seed *seed = &survey->plan->seeds[index];
    const struct talk *talk = &seed->talk;
    struct executor_config *config = &survey->config;
    if (index == 0 || talk->environment.seed != config->seed ||
        talk->environment.clock_s != config->clock_s) {
        config->seed = talk->environment.seed;
        config->clock_s = talk->environment.clock_s;
        if (!start(survey, err))
            return false;
    }
    const struct target_info *target = executor_target(survey->executor);
    if (survey->plan->splits_text && survey->round == CENSUS_BLOCKS && !target->harness &&
        target->listeners[0].transport != TRANSPORT_UDP)
        seed_split_text(seed);
    survey->node = &survey->tree.root;
    if (!player_play(survey->player, talk, PLAY_USUAL, &survey->play, err))
        return false;
    if (survey->round == CENSUS_BLOCKS) {
        survey->census->conversations++;
        survey->census->faults += survey->play.faulted;
        survey->census->cut_short += survey->play.outcome == OUTCOME_UNREACHABLE;
    }
    return true;
}

/* As for fuzzing, the fastest that answers the conversations as real sockets do. */
static bool choose_executor(const struct survey_plan *plan, enum executor_kind *kind,
                            struct error *err) {
    if (*kind != EXECUTOR_AUTO || (plan->spec && spec_has_layer(plan->spec)))
        return true;
    struct executor_config config = plan->target;
    config.breakpoints = BREAKPOINTS_NONE;
    VEC(const struct talk *) talks = {0};
    for (size_t i = 0; i < plan->count; i++)
        VEC_PUSH(&talks, &plan->seeds[i].talk);
    struct buf why = {0};
    struct executor *executor = executor_start(&config, err);
    bool ok =
        executor && executor_vet(&executor, &config, talks.items, talks.len, talks.len, &why, err);
    if (ok)
        *kind = executor_target(executor)->kind;
    executor_free(executor);
    buf_free(&why);
    VEC_FREE(&talks);
    return ok;
}

static bool play_round(struct survey *survey, enum census_round round, struct error *err) {
    const struct survey_plan *plan = survey->plan;
    survey->round = round;
    for (size_t i = 0; i < plan->count; i++) {
        plan->progress(round * plan->count + i, 2 * plan->count);
        if (!play(survey, i, err))
            return false;
    }
    return true;
}

bool survey_take(const struct survey_plan *plan, struct census *census, struct error *err) {
    struct survey survey = {.plan = plan,
                            .census = census,
                            .config = plan->target,
                            .states = {.signal = plan->signal, .spec = plan->spec}};
    survey.config.breakpoints = BREAKPOINTS_SURVEY;
    struct symbolizer *symbolizer = symbolizer_new();
    survey.player = player_new(&survey.config, plan->spec, symbolizer);
    player_watch(survey.player, &(struct step_watcher){.after = after_step, .context = &survey});

    bool ok = choose_executor(plan, &survey.config.kind, err) &&
              play_round(&survey, CENSUS_BLOCKS, err) &&
              (!census->saw_branches || play_round(&survey, CENSUS_BRANCHES, err));

    player_free(survey.player);
    executor_free(survey.executor);
    symbolizer_free(symbolizer);
    play_free(&survey.play);
    states_free(&survey.states);
    tree_free(&survey.tree);
    VEC_FREE(&survey.modules);
    return ok;
}
