#include "engine/candidate.h"

#include "spec/dissect.h"

enum {
    MAX_TAIL = 8,
    MAX_INTERLEAVED = 6,
    WAIT_PART = 50, /* waits take no more than one part in this many of the time */
    MAX_SHUFFLED_TAIL = 3,
    MAX_FLIGHTS = 64,
    EXTRA_FLIGHTS = 4, /* let through beyond the longest seed's */
    USUAL_MAX_LEN = 4096,
    MAX_IDLE_BYTES = 32 << 10,
    MAX_DATAGRAM = 65507,
    PLAIN_ONE_IN = 12, /* of a described message's cases ignore the description */
};

void candidate_free(struct candidate *candidate) {
    step_list_free(&candidate->list);
    buf_free(&candidate->bytes);
    instance_free(&candidate->fields);
    step_free(&candidate->finalized);
    talk_free(&candidate->renamed);
    talk_free(&candidate->precomputed);
    talk_free(&candidate->suspected_guess);
}

void candidate_release(struct candidate *candidate) {
    if (candidate->renamed.steps.items)
        talk_free(&candidate->renamed);
    if (candidate->precomputed.steps.items)
        talk_free(&candidate->precomputed);
    if (candidate->suspected_guess.steps.items)
        talk_free(&candidate->suspected_guess);
    size_t held = candidate->bytes.cap + candidate->fields.bytes.cap +
                  candidate->finalized.data.cap + candidate->list.joined.cap +
                  candidate->list.steps.cap * sizeof(struct step) +
                  candidate->fields.parts.cap * sizeof(struct part);
    if (held <= MAX_IDLE_BYTES)
        return;
    candidate_free(candidate);
    *candidate = (struct candidate){0};
}

void mutator_free(struct mutator *mutator) {
    field_mutator_free(&mutator->field_mutator);
    instance_free(&mutator->flight);
    outline_free(&mutator->outline);
    patches_free(&mutator->patches);
    outline_free(&mutator->other_outline);
    instance_free(&mutator->other_fields);
    VEC_FREE(&mutator->names);
}

struct base_message base_from_node(const struct tree_node *node) {
    return (struct base_message){
        .step = node->step.kind == STEP_PASS ? step_sending(1, node_input(node)) : node->step,
        .fields = node->fields.message ? &node->fields : NULL,
        .node = node,
    };
}

struct base_message base_from_flight(struct mutator *mutator) {
    const struct reply *flight = node_flight(mutator->runner->prefix);
    const struct spec *spec = mutator->runner->spec;
    struct view bytes = flight ? buf_view(&flight->data) : view_of(NULL, 0);
    bool described = spec && dissect(&mutator->flight, spec, bytes, NULL);
    return (struct base_message){step_sending(1, bytes), described ? &mutator->flight : NULL, NULL};
}

static bool is_harness(const struct mutator *mutator) {
    return mutator->corpus->states.harness;
}

bool mutator_may_borrow(const struct mutator *mutator) {
    return !is_harness(mutator) && strategies_allow(mutator->strategies, STRATEGY_SEQUENCE);
}

void mutator_observe(struct mutator *mutator, const struct candidate *candidate,
                     const struct execution *run, uint64_t case_ns) {
    strategies_count(mutator->strategies, candidate->message, candidate->strategy, case_ns);
    /* The crash throttle bounds what crashes cost. Charged here, one shallow bug would stop the
     * strategy that found it. */
    if (!run->result->crash && !candidate->is_throwaway)
        strategies_spend(mutator->strategies, candidate->strategy, case_ns);
    for (size_t i = 0; i < run->result->step_count; i++)
        if (run->steps[i].kind == STEP_WAIT)
            mutator->waited_ns += step_cost_ns(&run->result->steps[i]);
}

bool mutator_is_stream(const struct mutator *mutator) {
    const struct runner *runner = mutator->runner;
    const struct endpoint *to = runner->history.len ? runner->history.items[0]->to : NULL;
    if (!to || to->transport == TRANSPORT_ANY)
        to = &executor_target(runner->executor)->listeners[0];
    return !is_harness(mutator) && transport_is_stream(to->transport);
}

size_t mutator_max_len(const struct mutator *mutator) {
    return mutator_is_stream(mutator) || is_harness(mutator) ? TALK_MAX_MESSAGE : MAX_DATAGRAM;
}

const struct outline *mutator_outline(struct mutator *mutator, const struct base_message *base) {
    if (base->fields && (is_harness(mutator) || !rng_one_in(mutator->rng, PLAIN_ONE_IN)))
        outline_fields(&mutator->outline, base->fields);
    else
        outline_bytes(&mutator->outline, buf_view(&base->step.data));
    return &mutator->outline;
}

void candidate_plain(struct candidate *candidate, const struct base_message *base) {
    candidate->list.steps.len = 0;
    step_list_add(&candidate->list, &base->step);
    candidate->changed = NO_STEP;
    candidate->runs_to_end = candidate->is_throwaway = candidate->lacks_layout = false;
    candidate->strategy = STRATEGY_SEQUENCE;
    candidate->message = base->fields ? base->fields->message : NULL;
    candidate->origin = base->node;
    candidate->options = case_with(0);
}

void candidate_of_steps(struct candidate *candidate, const struct step *steps, size_t count) {
    candidate_plain(candidate, &(struct base_message){steps[0]});
    for (size_t i = 1; i < count; i++)
        step_list_add(&candidate->list, &steps[i]);
}

void candidate_use_bytes(const struct mutator *mutator, struct candidate *candidate) {
    if (mutator->custom.finish)
        mutator->custom.finish(mutator->custom.owner, &candidate->bytes);
    struct step *step = &candidate->list.steps.items[0];
    *step = step_sending(step->connection, buf_view(&candidate->bytes));
    candidate->changed = 0;
    candidate->strategy = STRATEGY_CONTENT;
    candidate->message = NULL;
}

void candidate_use_fields(const struct mutator *mutator, struct candidate *candidate,
                          enum strategy strategy) {
    candidate->strategy = strategy;
    struct step *step = &candidate->list.steps.items[0];
    instance_render(&candidate->fields, mutator->runner->context);
    *step = step_sending(step->connection, buf_view(&candidate->fields.bytes));
    step->name = (char *)candidate->message->name;
    candidate->changed = 0;
    candidate->lacks_layout = true;
    /* Without snapshots its dependent fields are computed again, which takes the layout. */
    if (!executor_target(mutator->runner->executor)->can.snapshots)
        candidate_finalize(candidate);
}

void candidate_use_edited(const struct mutator *mutator, struct candidate *candidate,
                          const struct outline *outline, enum strategy strategy) {
    if (outline->fields)
        candidate_use_fields(mutator, candidate, strategy);
    else
        candidate_use_bytes(mutator, candidate);
    candidate->strategy = strategy;
}

void candidate_finalize(struct candidate *candidate) {
    size_t sent = 0;
    for (size_t i = 0; i < candidate->list.steps.len; i++)
        if ((sent += candidate->list.steps.items[i].data.len) > 2 * (size_t)NODE_MAX_SENT)
            candidate->list.steps.len = i;
    if (!candidate->lacks_layout)
        return;
    struct step *step = &candidate->list.steps.items[candidate->changed];
    candidate->finalized.connection = step->connection;
    instance_to_step(&candidate->fields, &candidate->finalized);
    *step = candidate->finalized;
    candidate->lacks_layout = false;
}

/* Over real sockets, a wait takes its whole time. */
static bool may_wait(const struct mutator *mutator) {
    return executor_target(mutator->runner->executor)->can.virtual_time &&
           mutator->waited_ns * WAIT_PART <= mutator->runner->work_ns;
}

static bool affords(const struct mutator *mutator, const struct tree_node *node) {
    return corpus_affords(mutator->corpus, node, mutator->rng);
}

/* What has followed before, and where that runs out, whatever the state takes. */
static const struct tree_node *draw_next(const struct mutator *mutator,
                                         const struct tree_node *after) {
    const struct tree_node *next = after ? corpus_draw_continuation(after, mutator->rng) : NULL;
    if (next || !strategies_allow(mutator->strategies, STRATEGY_SEQUENCE) ||
        rng_one_in(mutator->rng, 2))
        return next;
    return corpus_draw_message(
        mutator->corpus, (after ? after : mutator->runner->prefix)->after.state, mutator->rng);
}

static void add_continuations(const struct mutator *mutator, struct step_list *list,
                              const struct tree_node *after, size_t count) {
    while (count-- && (after = draw_next(mutator, after)))
        if (after->step.kind == STEP_WAIT ? may_wait(mutator) : affords(mutator, after))
            step_list_add(list, &after->step);
}

void candidate_extend(struct mutator *mutator, struct candidate *candidate, size_t count) {
    if (!is_harness(mutator))
        add_continuations(mutator, &candidate->list, candidate->origin, count);
    while (is_harness(mutator) && count--)
        step_list_add(&candidate->list, &(struct step){.kind = STEP_PASS, .connection = 1});
}

void candidate_follow_seeds(struct mutator *mutator, struct candidate *candidate) {
    const struct tree_node *node = candidate->origin;
    for (size_t i = 0; node && i < MAX_TAIL; i++)
        if ((node = corpus_draw_seed_continuation(node, mutator->rng)) &&
            node->step.kind != STEP_WAIT && affords(mutator, node))
            step_list_add(&candidate->list, &node->step);
}

void candidate_run_to_end(struct mutator *mutator, struct candidate *candidate) {
    if (candidate->runs_to_end)
        return;
    candidate->runs_to_end = true;
    /* What a peer sends may count only once it has hung up. */
    uint8_t first = candidate->list.steps.items[0].connection;
    if (first != 1 && candidate->list.steps.len == 1 && !candidate->message &&
        mutator_is_stream(mutator) && rng_one_in(mutator->rng, 2))
        step_list_add(&candidate->list, &(struct step){.kind = STEP_CLOSE, .connection = first});
    int flights_left = mutator->corpus->seed_flights - mutator->runner->prefix->after.messages;
    candidate_extend(mutator, candidate,
                     is_harness(mutator)
                         ? (size_t)MIN(MAX(flights_left, 0), MAX_FLIGHTS) + EXTRA_FLIGHTS
                         : MAX_TAIL);
    if (mutator_is_stream(mutator))
        step_list_add(&candidate->list, &(struct step){.kind = STEP_CLOSE, .connection = 1});
}

static void borrow(void *owner, struct step_list *list, bool several) {
    const struct mutator *mutator = owner;
    const struct tree_node *node =
        corpus_draw_message(mutator->corpus, mutator->runner->prefix->after.state, mutator->rng);
    if (!node)
        return;
    /* A message often works only after the one before it. */
    if (several && node->parent->queue && step_is_message(&node->parent->step) &&
        rng_one_in(mutator->rng, 2) && affords(mutator, node->parent))
        step_list_add(list, &node->parent->step);
    struct base_message base = base_from_node(node);
    step_list_add(list, &base.step);
    if (several)
        add_continuations(mutator, list, node, rng_below(mutator->rng, MAX_SHUFFLED_TAIL + 1));
}

/* Some of the last messages that led to a notable one, or just notable ones. */
static void add_valid_run(const struct mutator *mutator, struct step_list *list) {
    size_t first = list->steps.len;
    bool related = rng_one_in(mutator->rng, 2);
    const struct tree_node *node = NULL;
    for (size_t count = 2 + rng_below(mutator->rng, MAX_INTERLEAVED - 1); count > 0; count--) {
        node = node && related ? node->parent : corpus_draw_valid(mutator->corpus, mutator->rng);
        if (!node || !node->parent)
            return;
        if (node->step.kind == STEP_SEND && !(related && rng_one_in(mutator->rng, 4)) &&
            affords(mutator, node))
            *VEC_INSERT(&list->steps, first) = node->step;
    }
}

/* Bugs of order need several valid messages in the right places at once, and none of them shows
 * anything new alone. So a whole strand of such is woven into the rest of a conversation. */
static void interleave(struct mutator *mutator, struct candidate *candidate) {
    candidate_follow_seeds(mutator, candidate);
    size_t first_other = candidate->list.steps.len;
    add_valid_run(mutator, &candidate->list);
    mutate_interleave(&candidate->list, first_other, mutator->rng);
    candidate->origin = NULL;
}

static void shuffle(struct mutator *mutator, struct candidate *candidate) {
    const struct sequence_sources sources = {
        .borrow = borrow,
        .owner = mutator,
        .history = mutator->runner->history.items,
        .history_len = mutator->runner->history.len,
        .stream = mutator_is_stream(mutator),
        .waits = may_wait(mutator),
        .reconnects = mutator->reconnects,
    };
    candidate_extend(mutator, candidate, rng_below(mutator->rng, MAX_SHUFFLED_TAIL + 1));
    mutate_sequence(&candidate->list, &sources, mutator->rng);
    size_t room = (size_t)TALK_MAX_STEPS / 4;
    candidate->list.steps.len = MIN(candidate->list.steps.len, room);
    candidate->origin = NULL;
}

static void choose_sources(struct mutator *mutator, size_t len) {
    const struct tree_node *donor =
        corpus_draw_message(mutator->corpus, mutator->runner->prefix->after.state, mutator->rng);
    mutator->sources.donor = donor ? node_input(donor) : view_of(NULL, 0);
    size_t usual = rng_one_in(mutator->rng, 16) ? 1 << 17 : USUAL_MAX_LEN;
    mutator->sources.max_len = MIN(mutator_max_len(mutator), len + usual);
}

static bool allows_all_bytes(const struct mutator *mutator) {
    return strategies_allow(mutator->strategies, STRATEGY_HEAD) &&
           strategies_allow(mutator->strategies, STRATEGY_CONTENT);
}

static bool mutate_fields(struct mutator *mutator, struct candidate *candidate,
                          const struct base_message *base) {
    instance_copy(&candidate->fields, base->fields);
    if (candidate->strategy == STRATEGY_HEAD
            ? !mutate_head(&mutator->field_mutator, &candidate->fields, mutator->rng)
            : !mutate_content(&mutator->field_mutator, &candidate->fields, &mutator->sources,
                              mutator->rng))
        return false;
    candidate_use_fields(mutator, candidate, candidate->strategy);
    return true;
}

static void mutate_plainly(struct mutator *mutator, struct candidate *candidate,
                           const struct base_message *base) {
    buf_set(&candidate->bytes, buf_view(&base->step.data));
    if (mutator->custom.mutate && rng_one_in(mutator->rng, 2))
        mutator->custom.mutate(mutator->custom.owner, &candidate->bytes, mutator->sources.donor,
                               mutator->sources.max_len);
    else
        mutate_message(&candidate->bytes, &mutator->sources, mutator->rng);
    candidate_use_bytes(mutator, candidate);
}

/* Finished cases get about a quarter of the time. A message that has grown long is the likeliest
 * to do its harm later. In a harness, the peers' further flights are the point. */
static bool should_run_to_end(const struct mutator *mutator, const struct candidate *candidate,
                              const struct base_message *base) {
    if (is_harness(mutator))
        return rng_one_in(mutator->rng, 4);
    bool grown = candidate->changed == 0 &&
                 candidate->list.steps.items[0].data.len > base->step.data.len + 32;
    return rng_one_in(mutator->rng, grown ? 2 : 16);
}

bool candidate_patch(struct mutator *mutator, struct candidate *candidate,
                     const struct base_message *base, enum strategy strategy) {
    candidate_plain(candidate, base);
    if (!patches_apply(&mutator->patches, mutator_max_len(mutator), candidate_storage(candidate)))
        return false;
    candidate_use_edited(mutator, candidate, mutator->patches.outline, strategy);
    if (should_run_to_end(mutator, candidate, base))
        candidate_run_to_end(mutator, candidate);
    return true;
}

/* A script, a rule or a query is often only stored, and a later message runs or prints it. */
static void add_use(struct mutator *mutator, struct candidate *candidate) {
    const struct tree_node *next = corpus_draw_seed_continuation(candidate->origin, mutator->rng);
    if (next && step_is_message(&next->step) && affords(mutator, next))
        step_list_add(&candidate->list, &next->step);
}

bool candidate_mutate(struct mutator *mutator, struct candidate *candidate,
                      const struct base_message *base) {
    candidate_plain(candidate, base);
    bool plainly =
        !base->fields || (allows_all_bytes(mutator) && !is_harness(mutator) &&
                          rng_one_in(mutator->rng, mutator->custom.mutate ? 2 : PLAIN_ONE_IN));
    if (plainly)
        candidate->message = NULL;
    if (!strategies_draw(mutator->strategies, candidate->message, mutator->rng,
                         &candidate->strategy))
        return false;
    if (candidate->strategy == STRATEGY_SEQUENCE) {
        if (!is_harness(mutator) && rng_one_in(mutator->rng, 3))
            interleave(mutator, candidate);
        else
            shuffle(mutator, candidate);
    } else {
        choose_sources(mutator, base->step.data.len);
        if (plainly)
            mutate_plainly(mutator, candidate, base);
        else if (!mutate_fields(mutator, candidate, base))
            return false;
    }
    if (should_run_to_end(mutator, candidate, base))
        candidate_run_to_end(mutator, candidate);
    else if (candidate->changed == 0 && node_has_grammar(base->node) && rng_one_in(mutator->rng, 3))
        add_use(mutator, candidate);
    return true;
}
