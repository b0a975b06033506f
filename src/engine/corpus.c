#include "engine/corpus.h"

#include "spec/dissect.h"

/* Leaves room for the steps of any case, within those that a file can hold. */
enum { MAX_QUEUED_DEPTH = TALK_MAX_STEPS / 2 };

/* A step is expensive if it costs this many usual cases. One that brought an edge may cost more. */
enum { EXPENSIVE = 6, EXPENSIVE_WITH_EDGE = 24, DRAWS = 4 };

void corpus_init(struct corpus *corpus, const struct engine_config *config) {
    const struct target_info *target = executor_target(config->executor);
    *corpus = (struct corpus){
        .states = {config->signal, config->spec, target->harness,
                   .no_coverage = target->coverage == COVERAGE_NONE},
        .coverage = {.executor = config->executor},
    };
}

void corpus_free(struct corpus *corpus) {
    tree_free(&corpus->tree);
    states_free(&corpus->states);
    coverage_free(&corpus->coverage);
    VEC_FREE(&corpus->messages);
    VEC_FREE(&corpus->seed_messages);
    VEC_FREE(&corpus->novel_messages);
}

/* How often a timer ticks during a wait says nothing. */
enum novelty corpus_values(const struct corpus *corpus, const struct step *step,
                           const uint32_t *features, size_t count) {
    enum novelty novelty = coverage_novelty(&corpus->coverage, features, count);
    return novelty == NOVELTY_MINOR && step->kind == STEP_WAIT ? NOVELTY_NONE : novelty;
}

static enum novelty novelty_of(const struct corpus *corpus, const struct step *step,
                               const struct step_result *result) {
    return corpus_values(corpus, step, result->features, result->feature_count);
}

size_t corpus_novel_steps(struct corpus *corpus, const struct node *prefix,
                          const struct step *steps, const struct result *result, bool mutated) {
    struct result sound = *result;
    sound.step_count = MIN(result_sound_steps(result), (size_t)TALK_MAX_STEPS + 1 - prefix->depth);
    size_t count = sound.step_count;
    while (count &&
           novelty_of(corpus, &steps[count - 1], &result->steps[count - 1]) == NOVELTY_NONE)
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

static struct node *add_node(struct corpus *corpus, struct node *parent,
                             const struct recording *recording, size_t index,
                             const struct admission_request *request, enum novelty *novelty) {
    bool mutated = request->changed != NO_STEP;
    const struct step_result *result = &recording->result.steps[index];
    struct node *node = tree_add(&corpus->tree, parent, &recording->talk.steps.items[index]);
    node->after.ended =
        recording->result.outcome == OUTCOME_EXITED && index + 1 == recording->result.step_count;
    if (corpus->states.spec && step_is_message(&node->step))
        find_fields(corpus->states.spec, node, request->seed || corpus->states.harness);
    if (states_enter(&corpus->states, node, result, mutated && *novelty < NOVELTY_EDGE))
        *novelty = NOVELTY_STATE;
    return node;
}

/* An action, such as a wait, is queued only for the sake of what may follow it. */
static void enqueue(struct corpus *corpus, struct node *node, const struct step_result *result,
                    enum novelty novelty) {
    struct state *state = node->parent->after.state;
    bool message = step_is_message(&node->step);
    if (node->queue || !state || !state->entry_prefix || !result->delivered ||
        node->depth > MAX_QUEUED_DEPTH || node->parent->sent > NODE_MAX_SENT ||
        (!message && (novelty < NOVELTY_EDGE || !node_is_live(node))))
        return;
    queue_add(&state->queue, node, novelty);
    if (message)
        VEC_PUSH(&corpus->messages, node);
    if (message && novelty >= NOVELTY_EDGE)
        VEC_PUSH(&corpus->novel_messages, node);
    if (message && node->seed)
        VEC_PUSH(&corpus->seed_messages, node);
}

/* An earlier message may do its harm in the code that was just reached. */
static void credit_ancestors(struct node *node) {
    while ((node = node->parent)) {
        node->novel_descendants++;
        node->fruitless_turns /= 2;
    }
}

static void note_fingerprint(const struct corpus *corpus, struct node *node,
                             const struct step_result *step, enum novelty novelty) {
    size_t seen = 0;
    for (size_t i = 0; novelty != NOVELTY_NONE && i < step->feature_count; i++)
        if (coverage_novelty(&corpus->coverage, &step->features[i], 1) == novelty)
            node->fingerprint[MIN(seen++, (size_t)NODE_FINGERPRINT - 1)] = step->features[i];
    node->fingerprint_len = (uint32_t)MIN(seen, (size_t)NODE_FINGERPRINT);
}

struct admission corpus_admit(struct corpus *corpus, struct node *prefix,
                              const struct recording *recording,
                              const struct admission_request *request) {
    const struct result *result = &recording->result;
    const struct step *steps = recording->talk.steps.items;
    bool mutated = request->changed != NO_STEP;
    size_t count = corpus_novel_steps(corpus, prefix, steps, result, mutated);
    size_t room = (size_t)TALK_MAX_STEPS + 1 - prefix->depth;
    count = MAX(count, MIN(MIN(request->least_steps, room), result_sound_steps(result)));

    struct admission admission = {0};
    struct node *node = prefix;
    for (size_t i = 0; i < count; i++) {
        const struct step_result *step = &result->steps[i];
        enum novelty novelty = novelty_of(corpus, &steps[i], step);
        struct node *parent = node;
        node = tree_find(&corpus->tree, parent, &steps[i]);
        if (!node) {
            admission.last = node = add_node(corpus, parent, recording, i, request, &novelty);
            node->cost_ns =
                (uint32_t)MIN(step_cost_ns(step) * request->slowness, (double)UINT32_MAX);
        }
        if (i + 1 == request->least_steps || request->seed)
            novelty = MAX(novelty, request->novelty);
        admission.novelty = MAX(admission.novelty, novelty);
        if (i == request->changed && request->origin && !node->continuation &&
            node != request->origin)
            node->continuation = request->origin->children.len ? request->origin->children.items[0]
                                                               : request->origin->continuation;
        node->seed |= request->seed;
        if (novelty >= NOVELTY_EDGE)
            credit_ancestors(node);
        if (novelty < NOVELTY_STATE && !node->queue)
            note_fingerprint(corpus, node, step, novelty);
        if (novelty == NOVELTY_NONE ? i == request->changed : request->shared)
            novelty = NOVELTY_MINOR;

        size_t before = corpus->coverage.edges;
        coverage_add(&corpus->coverage, node, step->features, step->feature_count);
        uint32_t edges = (uint32_t)(corpus->coverage.edges - before);
        node->new_edges += edges;
        admission.edges += edges;
        if (parent->after.state)
            parent->after.state->edges += edges;
        enqueue(corpus, node, step, novelty);
    }
    if (request->seed)
        corpus->seed_flights = MAX(corpus->seed_flights, node->after.messages);
    return admission;
}

static const struct node *any_of(const struct node_list *list, struct rng *rng) {
    return list->len ? list->items[rng_below(rng, list->len)] : NULL;
}

/* Each case moves the median a little towards itself. */
void corpus_note_cost(struct corpus *corpus, uint64_t case_ns) {
    uint64_t nudge = corpus->median_ns / 1024 + 1;
    if (!corpus->median_ns)
        corpus->median_ns = case_ns;
    else
        corpus->median_ns += case_ns > corpus->median_ns ? nudge : -nudge;
}

bool corpus_affords(const struct corpus *corpus, const struct node *node, struct rng *rng) {
    uint64_t most_ns =
        corpus->median_ns * (node->novelty >= NOVELTY_EDGE ? EXPENSIVE_WITH_EDGE : EXPENSIVE);
    return node->seed || node->cost_ns <= most_ns || rng_below(rng, node->cost_ns) < most_ns;
}

static double appeal(const struct node *node) {
    return (node->fields.message ? node->fields.message->weight : 1) *
           (node->owned_edges || node->seed ? 4 : 1);
}

static const struct node *draw_message(const struct corpus *corpus, const struct state *state,
                                       struct rng *rng) {
    const struct node_list *lists[] = {&state->queue.entries, &corpus->seed_messages,
                                       &corpus->novel_messages, &corpus->messages};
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

const struct node *corpus_draw_continuation(const struct node *node, struct rng *rng) {
    if (node->children.len == 0)
        return node->continuation;
    /* The oldest child is the likeliest to be valid, and one with novel_descendants leads
     * somewhere. */
    if (rng_one_in(rng, 3))
        return node->continuation && rng_one_in(rng, 2) ? node->continuation
                                                        : node->children.items[0];
    const struct node *best = any_of(&node->children, rng);
    for (size_t rivals = rng_below(rng, 8); rivals > 0; rivals--) {
        const struct node *rival = any_of(&node->children, rng);
        if (rival->novel_descendants + (rival->novelty >= NOVELTY_EDGE) >
            best->novel_descendants + (best->novelty >= NOVELTY_EDGE))
            best = rival;
    }
    return best;
}

const struct node *corpus_draw_novel(const struct corpus *corpus, struct rng *rng) {
    bool from_seed = corpus->novel_messages.len == 0 || rng_one_in(rng, 2);
    return any_of(from_seed ? &corpus->seed_messages : &corpus->novel_messages, rng);
}

/* Seeds are added before anything is found, so tnovel_descendants are the first children. */
const struct node *corpus_draw_seed_continuation(const struct node *node, struct rng *rng) {
    size_t count = 0;
    while (count < node->children.len && node->children.items[count]->seed)
        count++;
    return count ? node->children.items[rng_below(rng, count)]
                 : corpus_draw_continuation(node, rng);
}
