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
        .coverage = {config->executor, config->edge_filter},
    };
    peak_records_init(&corpus->peaks, config->executor,
                      ~config->no_peaks & ((1U << PEAK_KINDS) - 1));
    aim_init(&corpus->aim, config->focus, config->executor);
    feedback_init(&corpus->feedback, config->oracles);
}

void corpus_free(struct corpus *corpus) {
    tree_free(&corpus->tree);
    states_free(&corpus->states);
    coverage_free(&corpus->coverage);
    aim_free(&corpus->aim);
    peak_records_free(&corpus->peaks);
    solver_free(&corpus->solver);
    feedback_free(&corpus->feedback);
    VEC_FREE(&corpus->collected);
    VEC_FREE(&corpus->messages);
    VEC_FREE(&corpus->seed_messages);
    VEC_FREE(&corpus->novel_messages);
}

const struct feature_list *corpus_new_features(struct corpus *corpus, const struct execution *run) {
    corpus->collected.len = 0;
    feedback_collect(corpus, run, &corpus->collected);
    return &corpus->collected;
}

static void find_fields(const struct spec *spec, struct tree_node *node, bool thorough) {
    bool found = node->step.name ? instance_from_step(&node->fields, spec, &node->step)
                 : thorough      ? dissect(&node->fields, spec, node_input(node), NULL)
                                 : dissect_briefly(&node->fields, spec, node_input(node));
    if (found)
        return;
    instance_free(&node->fields);
    node->fields = (struct instance){0};
}

static struct tree_node *add_node(struct corpus *corpus, struct tree_node *parent,
                                  const struct execution *run, size_t index,
                                  const struct admission_request *request) {
    const struct result *result = run->result;
    struct tree_node *node = tree_add(&corpus->tree, parent, &run->steps[index]);
    node->after.ended = result->outcome == OUTCOME_EXITED && index + 1 == result->step_count;
    node->logins = parent->logins;
    logins_observe(corpus->states.spec, &node->logins, &node->step);
    node->cost_ns =
        (uint32_t)MIN(step_cost_ns(&result->steps[index]) * request->slowness, (double)UINT32_MAX);
    if (corpus->states.spec && step_is_message(&node->step))
        find_fields(corpus->states.spec, node, request->seed || corpus->states.harness);
    return node;
}

/* An action, such as a wait, is queued only for the sake of what may follow it. */
static void enqueue(struct corpus *corpus, struct tree_node *node, const struct step_result *result,
                    enum novelty novelty) {
    struct protocol_state *state = node->parent->after.state;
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
static void credit_ancestors(struct tree_node *node) {
    while ((node = node->parent)) {
        node->novel_descendants++;
        node->fruitless_turns /= 2;
    }
}

/* Until a mutated step has children of its own, it borrows what followed its origin. */
static void inherit_continuation(struct tree_node *node, const struct tree_node *origin) {
    if (origin && origin != node && !node->continuation)
        node->continuation =
            origin->children.len ? origin->children.items[0] : origin->continuation;
}

/* Seeds may arrive after finds. A node's children are kept in order, with those of seeds first. */
static void mark_as_seed(struct corpus *corpus, struct tree_node *node) {
    struct tree_node **siblings = node->parent->children.items;
    size_t at = node->parent->children.len - 1;
    while (siblings[at] != node)
        at--;
    for (; at > 0 && !siblings[at - 1]->seed; at--)
        siblings[at] = siblings[at - 1];
    siblings[at] = node;
    node->seed = true;
    if (node->queue && step_is_message(&node->step))
        VEC_PUSH(&corpus->seed_messages, node);
}

/* Takes a step whose novelty is settled. */
static void make_entry(struct corpus *corpus, const struct admitted_step *step,
                       const struct admission_request *request) {
    struct tree_node *node = step->node;
    bool changed = step->index == request->changed;
    if (changed)
        inherit_continuation(node, request->origin);
    if (request->seed && !node->seed)
        mark_as_seed(corpus, node);
    if (step->novelty >= NOVELTY_EDGE)
        credit_ancestors(node);
    /* Edges cannot tell whether a step enters the same state elsewhere, so it is not borrowed. */
    if (step->novelty == NOVELTY_STATE && !node->queue)
        node->fingerprint_len = 0;

    /* A mutated step is worth some turns even if what is new comes only after it. Another job's
     * find is worth no more than that, since that job explores it. */
    bool minor = step->novelty == NOVELTY_NONE ? changed : request->shared;
    enqueue(corpus, node, step->result, minor ? NOVELTY_MINOR : step->novelty);
}

struct admission corpus_admit(struct corpus *corpus, struct tree_node *prefix,
                              const struct recording *recording,
                              const struct admission_request *request) {
    const struct execution run = {prefix, recording->talk.steps.items, &recording->result,
                                  .mutated = request->changed != NO_STEP, .seed = request->seed};
    const struct feature_list *features = corpus_new_features(corpus, &run);
    size_t count = MAX(features_step_count(features),
                       MIN(request->least_steps, execution_keepable_steps(&run)));
    size_t known_edges = corpus->coverage.edges;

    struct admission admission = {0};
    struct tree_node *node = prefix;
    for (size_t i = 0; i < count; i++) {
        struct tree_node *known = tree_find(&corpus->tree, node, &run.steps[i]);
        node = known ? known : (admission.last = add_node(corpus, node, &run, i, request));
        struct admitted_step step = {node, i, &run.result->steps[i], !known, run.mutated};
        feedback_learn(corpus, &step, features);
        if (!known)
            aim_learn(&corpus->aim, node, step.result);
        if (i + 1 == request->least_steps || request->seed)
            step.novelty = MAX(step.novelty, request->novelty);
        admission.novelty = MAX(admission.novelty, step.novelty);
        make_entry(corpus, &step, request);
    }
    if (request->seed)
        corpus->seed_flights = MAX(corpus->seed_flights, node->after.messages);
    admission.edges = corpus->coverage.edges - known_edges;
    return admission;
}

static const struct tree_node *any_of(const struct node_list *list, struct rng *rng) {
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

bool corpus_affords(const struct corpus *corpus, const struct tree_node *node, struct rng *rng) {
    uint64_t most_ns =
        corpus->median_ns * (node->novelty >= NOVELTY_EDGE ? EXPENSIVE_WITH_EDGE : EXPENSIVE);
    return node->seed || node->cost_ns <= most_ns || rng_below(rng, node->cost_ns) < most_ns;
}

static double appeal(const struct tree_node *node) {
    return (node->fields.message ? node->fields.message->weight : 1) *
           (node->owned_edges || node->seed ? 4 : 1);
}

static const struct tree_node *draw_message(const struct corpus *corpus,
                                            const struct protocol_state *state, struct rng *rng) {
    const struct node_list *lists[] = {&state->queue.entries, &corpus->seed_messages,
                                       &corpus->novel_messages, &corpus->messages};
    const struct node_list *list = lists[rng_below(rng, COUNT_OF(lists))];
    const struct tree_node *first = any_of(list, rng);
    const struct tree_node *second = any_of(list, rng);
    if (!first || !step_is_message(&first->step) || !step_is_message(&second->step))
        return any_of(&corpus->messages, rng);
    return rng_unit(rng) * (appeal(first) + appeal(second)) < appeal(first) ? first : second;
}

const struct tree_node *corpus_draw_message(const struct corpus *corpus,
                                            const struct protocol_state *state, struct rng *rng) {
    const struct tree_node *node = draw_message(corpus, state, rng);
    for (size_t i = 1; node && i < DRAWS && !corpus_affords(corpus, node, rng); i++)
        node = draw_message(corpus, state, rng);
    return node;
}

const struct tree_node *corpus_draw_continuation(const struct tree_node *node, struct rng *rng) {
    if (node->children.len == 0)
        return node->continuation;
    /* The oldest child is the likeliest to be valid, and one whose descendants found
     * something leads somewhere. */
    if (rng_one_in(rng, 3))
        return node->continuation && rng_one_in(rng, 2) ? node->continuation
                                                        : node->children.items[0];
    const struct tree_node *best = any_of(&node->children, rng);
    for (size_t rivals = rng_below(rng, 8); rivals > 0; rivals--) {
        const struct tree_node *rival = any_of(&node->children, rng);
        if (rival->novel_descendants + (rival->novelty >= NOVELTY_EDGE) >
            best->novel_descendants + (best->novelty >= NOVELTY_EDGE))
            best = rival;
    }
    return best;
}

const struct tree_node *corpus_draw_valid(const struct corpus *corpus, struct rng *rng) {
    bool from_seed = corpus->novel_messages.len == 0 || rng_one_in(rng, 2);
    return any_of(from_seed ? &corpus->seed_messages : &corpus->novel_messages, rng);
}

const struct tree_node *corpus_draw_seed_continuation(const struct tree_node *node,
                                                      struct rng *rng) {
    size_t count = 0;
    while (count < node->children.len && node->children.items[count]->seed)
        count++;
    return count ? node->children.items[rng_below(rng, count)]
                 : corpus_draw_continuation(node, rng);
}
