/* Works on the fields that have a grammar, from one clean example of each such message. The entries
 * that mutation has made of it have mostly lost the names that tie it to the other messages.
 *
 * Most cases have a new text, half of them with a phrase left out. A few take the grammar's
 * recursion as far as a message allows: parsers and matchers run out of stack there, and sums pass
 * 32 bits, but no edge leads that way.
 *
 * Few messages have a grammar, and one of them may never get a turn. So the stage has a share of
 * the time for itself, and tries those messages after whatever prefix is at hand. */
#include "engine/stages/stage.h"
#include "spec/form.h"

enum {
    TIME_PART = 5,             /* of the time that entries get */
    HEAD_START_NS = 100000000, /* for each message */
    MAX_CREDIT_NS = 500000000,
    NESTED_CASES = 4,
    SHORT_CASES = 72,         /* in a round */
    LEAST_ROUND_NS = 1000000, /* so that one which makes no case cannot take every round */
    CONTINUATIONS = 3,
    NS_PER_BYTE = 4, /* for making and sending a case */
    ROOM_FOR_LENGTHS = 64,
};

/* The first node of a described message that has a grammar. */
struct grammar_example {
    const struct tree_node *node;
    int64_t spent_ns;
};

struct grammar_stage {
    VEC(struct grammar_example) examples;
    struct map known_messages;
    size_t messages_seen;
    struct grammar_example *example; /* that this round nests */
    int64_t credit_ns;
    struct buf text;
    struct instance fields;
};

static bool has_grammar(const struct node *node) {
    return node->grammar && node->role == ROLE_CONTENT && !node->rule && !node->size;
}

static bool is_free_string(const struct node *node) {
    return node->kind == NODE_STRING && node->role == ROLE_CONTENT && !node->rule &&
           !node->closed && !node->size && !node->max_len;
}

/* One of the parts whose node passes the test, or 0. */
static size_t draw_field(const struct instance *fields, bool (*passes)(const struct node *node),
                         struct rng *rng) {
    size_t drawn = 0, seen = 0;
    for (size_t i = 1; fields->message && i < fields->parts.len; i++)
        if (passes(instance_node(fields, i)) && rng_one_in(rng, ++seen))
            drawn = i;
    return drawn;
}

static void collect_examples(struct grammar_stage *stage, const struct turn *turn) {
    const struct node_list *messages = &turn->corpus->messages;
    for (; stage->messages_seen < messages->len; stage->messages_seen++) {
        struct tree_node *node = messages->items[stage->messages_seen];
        if (node_has_grammar(node) && draw_field(&node->fields, has_grammar, turn->rng) &&
            map_add(&stage->known_messages, node->fields.message->index, 0)) {
            VEC_PUSH(&stage->examples, {node});
            stage->credit_ns += HEAD_START_NS;
        }
    }
}

/* The examples get equal time for nesting, since some take a hundred times as long as others. */
static bool plan(void *self, const struct round *round, size_t *count, struct error *err) {
    struct grammar_stage *stage = self;
    (void)err;
    if (round->kind != ROUND_ENTRY || stage->credit_ns <= 0 ||
        !mutator_may_borrow(round->turn->mutator))
        return true;
    collect_examples(stage, round->turn);
    stage->example = stage->examples.items;
    VEC_EACH (example, &stage->examples)
        if (example->spent_ns < stage->example->spent_ns)
            stage->example = example;
    if (!stage->example)
        return true;
    stage->example->spent_ns += LEAST_ROUND_NS;
    bool nests = strategies_allow(round->turn->mutator->strategies, STRATEGY_REPEAT);
    *count = SHORT_CASES + (nests ? NESTED_CASES : 0);
    return true;
}

/* Sets the stage's `text`, and its `fields` to the example with that text. */
static bool write_text(struct grammar_stage *stage, struct mutator *mutator,
                       const struct instance *example, bool nested) {
    struct phrase_mutator *phrases = &mutator->field_mutator.phrases;
    struct buf *text = &stage->text;
    struct rng *rng = mutator->rng;
    size_t part = draw_field(example, has_grammar, rng);
    const struct node *node = instance_node(example, part);
    size_t room = mutator_max_len(mutator);
    room -= MIN(room, example->bytes.len + ROOM_FOR_LENGTHS);
    room = node->max_len ? MIN(room, (size_t)node->max_len) : room;

    buf_set(text, instance_bytes_of(example, part));
    bool keeps_text = nested && rng_one_in(rng, 2);
    if (!keeps_text && !mutate_anew(phrases, node->grammar, text, room, rng))
        return false;
    if (nested &&
        !mutate_nesting(phrases, node->grammar, text, rng_between(rng, room / 4, room), rng))
        return false;
    if (!nested && rng_one_in(rng, 2) && !mutate_omission(phrases, node->grammar, text, rng))
        return false;
    instance_copy(&stage->fields, example);
    return instance_set_bytes(&stage->fields, part, buf_view(text));
}

/* Keeps the message in the candidate, which then owns it. */
static void add_message(struct candidate *candidate, struct instance *fields, uint8_t connection) {
    struct step step = {.connection = connection};
    instance_render(fields, NULL);
    instance_to_step(fields, &step);
    VEC_PUSH(&candidate->renamed.steps, step);
    step_list_add(&candidate->list, &step);
}

/* A pattern or a query goes only as deep as the data that it is applied to. So the message before
 * it mostly stores the same text, which is long enough and is likely to match. */
static bool start_with_same_text(struct grammar_stage *stage, struct mutator *mutator,
                                 const struct tree_node *before, struct candidate *candidate) {
    size_t part = draw_field(&before->fields, is_free_string, mutator->rng);
    if (!part || rng_one_in(mutator->rng, 4) ||
        before->fields.bytes.len + stage->text.len + ROOM_FOR_LENGTHS > mutator_max_len(mutator))
        return false;
    struct base_message base = base_from_node(before);
    candidate_plain(candidate, &base);
    instance_copy(&candidate->fields, &before->fields);
    if (!instance_set_bytes(&candidate->fields, part, buf_view(&stage->text)))
        return false;
    candidate_use_fields(mutator, candidate, STRATEGY_REPEAT);
    return true;
}

static bool make(void *self, const struct round *round, size_t index, struct candidate *candidate) {
    struct grammar_stage *stage = self;
    struct mutator *mutator = round->turn->mutator;
    bool nested = index >= SHORT_CASES;
    const struct tree_node *example =
        nested ? stage->example->node
               : stage->examples.items[rng_below(mutator->rng, stage->examples.len)].node;
    if (!write_text(stage, mutator, &example->fields, nested))
        return false;
    talk_free(&candidate->renamed);
    if (nested && start_with_same_text(stage, mutator, example->parent, candidate)) {
        add_message(candidate, &stage->fields, example->step.connection);
    } else {
        struct base_message base = base_from_node(example);
        candidate_plain(candidate, &base);
        instance_copy(&candidate->fields, &stage->fields);
        candidate_use_fields(mutator, candidate, nested ? STRATEGY_REPEAT : STRATEGY_CONTENT);
    }
    candidate->is_throwaway = nested;
    /* What is only stored now is parsed by a later message. */
    for (size_t i = 0; i < CONTINUATIONS; i++) {
        const struct tree_node *next = corpus_draw_seed_continuation(example, mutator->rng);
        if (next && step_is_message(&next->step))
            step_list_add(&candidate->list, &next->step);
    }
    return true;
}

static void observe(void *self, const struct round *round, size_t index,
                    const struct execution *run) {
    struct grammar_stage *stage = self;
    uint64_t cost_ns = runner_case_ns(round->turn->runner, run->result);
    for (size_t i = 0; i < run->result->step_count; i++)
        cost_ns += run->steps[i].data.len * NS_PER_BYTE;
    stage->credit_ns -= (int64_t)cost_ns;
    if (index >= SHORT_CASES)
        stage->example->spent_ns += (int64_t)cost_ns;
}

static bool earn(void *self, const struct round *ended, struct error *err) {
    struct grammar_stage *stage = self;
    (void)err;
    if (stage->credit_ns < MAX_CREDIT_NS)
        stage->credit_ns += (int64_t)(ended->cost_ns / TIME_PART);
    return true;
}

static void free_stage(void *self) {
    struct grammar_stage *stage = self;
    VEC_FREE(&stage->examples);
    map_free(&stage->known_messages);
    buf_free(&stage->text);
    instance_free(&stage->fields);
}

const struct stage stage_grammars = {
    .name = "grammars",
    .strategies = 1U << STRATEGY_CONTENT,
    .has_own_time = true,
    .self_size = sizeof(struct grammar_stage),
    .plan = plan,
    .make = make,
    .observe = observe,
    .follow_up = earn,
    .free = free_stage,
};
