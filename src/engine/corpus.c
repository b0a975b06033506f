#include "engine/corpus.h"

#include "spec/dissect.h"

/* Leaves room for the steps of any case, within those that a file can hold. */
enum { MAX_QUEUED_DEPTH = TALK_MAX_STEPS / 2 };

/* A step is dear if it costs this many usual cases. One that brought an edge may cost more. */
enum { DEAR = 6, DEAR_FOR_AN_EDGE = 24, DRAWS = 4 };

void corpus_init(struct corpus *corpus, const struct engine_config *config) {
    const struct target_info *target = executor_target(config->executor);
    *corpus = (struct corpus){
        .states = {config->signal, config->spec, target->harness,
                   .blind = target->coverage == COVERAGE_NONE},
        .coverage = {.executor = config->executor},
    };
}

void corpus_free(struct corpus *corpus) {
    tree_free(&corpus->tree);
    states_free(&corpus->states);
    coverage_free(&corpus->coverage);
    VEC_FREE(&corpus->messages);
    VEC_FREE(&corpus->seed_messages);
    VEC_FREE(&corpus->notable);
}

/* How often a timer ticks during a wait says nothing. */
enum merit corpus_values(const struct corpus *corpus, const struct step *step,
                         const uint32_t *features, size_t count) {
    enum merit merit = coverage_merit(&corpus->coverage, features, count);
    return merit == MERIT_HITS && step->kind == STEP_WAIT ? MERIT_NONE : merit;
}

static enum merit merit_of(const struct corpus *corpus, const struct step *step,
                           const struct step_result *result) {
    return corpus_values(corpus, step, result->features, result->feature_count);
}

size_t corpus_novel_steps(struct corpus *corpus, const struct node *prefix,
                          const struct step *steps, const struct result *result, bool mutated) {
    struct result sound = *result;
    sound.step_count = MIN(result_sound_steps(result), (size_t)TALK_MAX_STEPS + 1 - prefix->depth);
    size_t count = sound.step_count;
    while (count && merit_of(corpus, &steps[count - 1], &result->steps[count - 1]) == MERIT_NONE)
        count--;
    size_t index = 0;
    if (states_find_new(&corpus->states, prefix->after, steps, &sound, mutated, &index))
        count = MAX(count, index + 1);
    return count;
}

static void find_fields(const struct spec *spec, struct node *node, bool thorough) {
    bool found = node->step.name ? instance_from_step(&node->fields, spec, &node->step)
                 : thorough      ? dissect(&node->fields, spec, node_input(node), NULL)
                                 : dissect_briefly(&node->fields, spec, node_input(node));
    if (found)
        return;
    instance_free(&node->fields);
    node->fields = (struct instance){0};
}

static struct node *add_node(struct corpus *corpus, struct node *parent, const struct take *take,
                             size_t index, const struct claim *claim, enum merit *merit) {
    bool mutated = claim->changed != SIZE_MAX;
    const struct step_result *result = &take->result.steps[index];
    struct node *node = tree_add(&corpus->tree, parent, &take->talk.steps.items[index]);
    node->after.ended =
        take->result.outcome == OUTCOME_EXITED && index + 1 == take->result.step_count;
    if (corpus->states.spec && step_is_message(&node->step))
        find_fields(corpus->states.spec, node, claim->seed || corpus->states.harness);
    if (states_enter(&corpus->states, node, result, mutated && *merit < MERIT_EDGE))
        *merit = MERIT_STATE;
    return node;
}

/* An action, such as a wait, is queued only for the sake of what may follow it. */
static void enqueue(struct corpus *corpus, struct node *node, const struct step_result *result,
                    enum merit merit) {
    struct state *state = node->parent->after.state;
    bool message = step_is_message(&node->step);
    if (node->queue || !state || !state->door || !result->delivered ||
        node->depth > MAX_QUEUED_DEPTH || node->parent->sent > NODE_MAX_SENT ||
        (!message && (merit < MERIT_EDGE || !node_is_live(node))))
        return;
    queue_add(&state->queue, node, merit);
    if (message)
        VEC_PUSH(&corpus->messages, node);
    if (message && merit >= MERIT_EDGE)
        VEC_PUSH(&corpus->notable, node);
    if (message && node->seed)
        VEC_PUSH(&corpus->seed_messages, node);
}

/* An earlier message may do its harm in the code that was just reached. */
static void credit_ancestors(struct node *node) {
    while ((node = node->parent)) {
        node->heirs++;
        node->dry_turns /= 2;
    }
}

static void note_marks(const struct corpus *corpus, struct node *node,
                       const struct step_result *step, enum merit merit) {
    size_t seen = 0;
    for (size_t i = 0; merit != MERIT_NONE && i < step->feature_count; i++)
        if (coverage_merit(&corpus->coverage, &step->features[i], 1) == merit)
            node->marks[MIN(seen++, (size_t)NODE_MARKS - 1)] = step->features[i];
    node->mark_count = (uint32_t)MIN(seen, (size_t)NODE_MARKS);
}

struct admission corpus_admit(struct corpus *corpus, struct node *prefix, const struct take *take,
                              const struct claim *claim) {
    const struct result *result = &take->result;
    const struct step *steps = take->talk.steps.items;
    bool mutated = claim->changed != SIZE_MAX;
    size_t count = corpus_novel_steps(corpus, prefix, steps, result, mutated);
    size_t room = (size_t)TALK_MAX_STEPS + 1 - prefix->depth;
    count = MAX(count, MIN(MIN(claim->least_steps, room), result_sound_steps(result)));

    /* A seed meets the target cold, so its time says little. */
    double slowness = claim->seed ? 1 : take->slowness;
    struct admission admission = {0};
    struct node *node = prefix;
    for (size_t i = 0; i < count; i++) {
        const struct step_result *step = &result->steps[i];
        enum merit merit = merit_of(corpus, &steps[i], step);
        struct node *parent = node;
        node = tree_find(&corpus->tree, parent, &steps[i]);
        if (!node) {
            admission.last = node = add_node(corpus, parent, take, i, claim, &merit);
            node->cost_ns = (uint32_t)MIN(step_cost_ns(step) * slowness, (double)UINT32_MAX);
        }
        if (i + 1 == claim->least_steps || claim->seed)
            merit = MAX(merit, claim->merit);
        admission.merit = MAX(admission.merit, merit);
        if (i == claim->changed && claim->origin && !node->sequel && node != claim->origin)
            node->sequel = claim->origin->children.len ? claim->origin->children.items[0]
                                                       : claim->origin->sequel;
        node->seed |= claim->seed;
        if (merit >= MERIT_EDGE)
            credit_ancestors(node);
        if (merit < MERIT_STATE && !node->queue)
            note_marks(corpus, node, step, merit);
        if (merit == MERIT_NONE ? i == claim->changed : claim->shared)
            merit = MERIT_HITS;

        size_t before = corpus->coverage.edges;
        coverage_add(&corpus->coverage, node, step->features, step->feature_count);
        uint32_t edges = (uint32_t)(corpus->coverage.edges - before);
        node->new_edges += edges;
        admission.edges += edges;
        if (parent->after.state)
            parent->after.state->edges += edges;
        enqueue(corpus, node, step, merit);
    }
    if (claim->seed)
        corpus->seed_flights = MAX(corpus->seed_flights, node->after.messages);
    return admission;
}

static const struct node *any_of(const struct node_list *list, struct rng *rng) {
    return list->len ? list->items[rng_below(rng, list->len)] : NULL;
}

/* Each case moves the median a little towards itself. */
void corpus_note_price(struct corpus *corpus, uint64_t price_ns) {
    uint64_t nudge = corpus->usual_ns / 1024 + 1;
    if (!corpus->usual_ns)
        corpus->usual_ns = price_ns;
    else
        corpus->usual_ns += price_ns > corpus->usual_ns ? nudge : -nudge;
}

bool corpus_affords(const struct corpus *corpus, const struct node *node, struct rng *rng) {
    uint64_t most_ns = corpus->usual_ns * (node->merit >= MERIT_EDGE ? DEAR_FOR_AN_EDGE : DEAR);
    return node->seed || node->cost_ns <= most_ns || rng_below(rng, node->cost_ns) < most_ns;
}

static double appeal(const struct node *node) {
    return (node->fields.message ? node->fields.message->weight : 1) *
           (node->owned_edges || node->seed ? 4 : 1);
}

static const struct node *draw_message(const struct corpus *corpus, const struct state *state,
                                       struct rng *rng) {
    const struct node_list *lists[] = {&state->queue.entries, &corpus->seed_messages,
                                       &corpus->notable, &corpus->messages};
    const struct node_list *list = lists[rng_below(rng, COUNT_OF(lists))];
    const struct node *first = any_of(list, rng);
    const struct node *second = any_of(list, rng);
    if (!first || !step_is_message(&first->step) || !step_is_message(&second->step))
        return any_of(&corpus->messages, rng);
    return rng_unit(rng) * (appeal(first) + appeal(second)) < appeal(first) ? first : second;
}

const struct node *corpus_draw_message(const struct corpus *corpus, const struct state *state,
                                       struct rng *rng) {
    const struct node *node = draw_message(corpus, state, rng);
    for (size_t i = 1; node && i < DRAWS && !corpus_affords(corpus, node, rng); i++)
        node = draw_message(corpus, state, rng);
    return node;
}

const struct node *corpus_draw_sequel(const struct node *node, struct rng *rng) {
    if (node->children.len == 0)
        return node->sequel;
    /* The oldest child is the likeliest to be valid, and one with heirs leads somewhere. */
    if (rng_one_in(rng, 3))
        return node->sequel && rng_one_in(rng, 2) ? node->sequel : node->children.items[0];
    const struct node *best = any_of(&node->children, rng);
    for (size_t rivals = rng_below(rng, 8); rivals > 0; rivals--) {
        const struct node *rival = any_of(&node->children, rng);
        if (rival->heirs + (rival->merit >= MERIT_EDGE) > best->heirs + (best->merit >= MERIT_EDGE))
            best = rival;
    }
    return best;
}

const struct node *corpus_draw_notable(const struct corpus *corpus, struct rng *rng) {
    bool from_seed = corpus->notable.len == 0 || rng_one_in(rng, 2);
    return any_of(from_seed ? &corpus->seed_messages : &corpus->notable, rng);
}

/* Seeds are added before anything is found, so theirs are the first children. */
const struct node *corpus_draw_seed_sequel(const struct node *node, struct rng *rng) {
    size_t count = 0;
    while (count < node->children.len && node->children.items[count]->seed)
        count++;
    return count ? node->children.items[rng_below(rng, count)] : corpus_draw_sequel(node, rng);
}
