#include "engine/trial.h"

#include "mutate/lengths.h"
#include "spec/dissect.h"

enum {
    MAX_TAIL = 8,
    MAX_STRAND = 6,
    WAIT_PART = 50, /* waits take no more than one part in this many of the time */
    MAX_SHUFFLED_TAIL = 3,
    MAX_FLIGHTS = 64,
    EXTRA_FLIGHTS = 4, /* let through beyond the longest seed's */
    USUAL_MAX_LEN = 4096,
    MAX_IDLE_BYTES = 32 << 10,
    MAX_DATAGRAM = 65507,
    PLAIN_ONE_IN = 12, /* of a described message's cases ignore the description */
};

void trial_free(struct trial *trial) {
    draft_free(&trial->draft);
    buf_free(&trial->bytes);
    instance_free(&trial->fields);
    step_free(&trial->named);
    talk_free(&trial->foreseen);
}

void trial_shed(struct trial *trial) {
    talk_free(&trial->foreseen);
    size_t held = trial->bytes.cap + trial->fields.bytes.cap + trial->named.data.cap +
                  trial->draft.joined.cap + trial->draft.steps.cap * sizeof(struct step) +
                  trial->fields.parts.cap * sizeof(struct part);
    if (held <= MAX_IDLE_BYTES)
        return;
    trial_free(trial);
    *trial = (struct trial){0};
}

void trial_maker_free(struct trial_maker *maker) {
    field_mutator_free(&maker->field_mutator);
    instance_free(&maker->flight);
}

static struct step send_of(uint8_t connection, struct view bytes) {
    return (struct step){
        .kind = STEP_SEND,
        .connection = connection,
        .data = {.data = (uint8_t *)bytes.data, .len = bytes.len},
    };
}

struct material material_of(const struct node *node) {
    return (struct material){
        .step = node->step.kind == STEP_PASS ? send_of(1, node_input(node)) : node->step,
        .fields = node->fields.message ? &node->fields : NULL,
        .node = node,
    };
}

struct material material_of_flight(struct trial_maker *maker) {
    const struct reply *flight = node_flight(maker->runner->prefix);
    const struct spec *spec = maker->runner->spec;
    struct view bytes = flight ? buf_view(&flight->data) : view_of(NULL, 0);
    bool described = spec && dissect(&maker->flight, spec, bytes, NULL);
    return (struct material){send_of(1, bytes), described ? &maker->flight : NULL, NULL};
}

static bool is_harness(const struct trial_maker *maker) {
    return maker->corpus->states.harness;
}

static bool is_stream(const struct trial_maker *maker) {
    const struct runner *runner = maker->runner;
    const struct endpoint *to = runner->history.len ? runner->history.items[0]->to : NULL;
    if (!to || to->transport == TRANSPORT_ANY)
        to = &executor_target(runner->executor)->listeners[0];
    return !is_harness(maker) && to->transport != TRANSPORT_UDP;
}

void trial_plain(struct trial *trial, const struct material *material) {
    trial->draft.steps.len = 0;
    draft_add(&trial->draft, &material->step);
    trial->changed = SIZE_MAX;
    trial->finished = trial->described = false;
    trial->strategy = STRATEGY_SEQUENCE;
    trial->message = material->fields ? material->fields->message : NULL;
    trial->origin = material->node;
    trial->edit = NULL;
}

static void use_bytes(const struct trial_maker *maker, struct trial *trial) {
    if (maker->custom.finish)
        maker->custom.finish(maker->custom.owner, &trial->bytes);
    struct step *step = &trial->draft.steps.items[0];
    *step = send_of(step->connection, buf_view(&trial->bytes));
    trial->changed = 0;
}

static void use_fields(const struct trial_maker *maker, struct trial *trial) {
    struct step *step = &trial->draft.steps.items[0];
    instance_render(&trial->fields, maker->runner->context);
    *step = send_of(step->connection, buf_view(&trial->fields.bytes));
    step->name = (char *)trial->message->name;
    trial->changed = 0;
    trial->described = true;
    if (!executor_target(maker->runner->executor)->can.snapshots)
        trial_settle(trial); /* its dependent fields are computed again, which takes the layout */
}

void trial_settle(struct trial *trial) {
    size_t sent = 0;
    for (size_t i = 0; i < trial->draft.steps.len; i++)
        if ((sent += trial->draft.steps.items[i].data.len) > 2 * (size_t)NODE_MAX_SENT)
            trial->draft.steps.len = i;
    if (!trial->described)
        return;
    struct step *step = &trial->draft.steps.items[trial->changed];
    trial->named.connection = step->connection;
    instance_to_step(&trial->fields, &trial->named);
    *step = trial->named;
    trial->described = false;
}

/* Over real sockets, a wait takes its whole time. */
static bool may_wait(const struct trial_maker *maker) {
    return executor_target(maker->runner->executor)->can.virtual_time &&
           maker->waited_ns * WAIT_PART <= maker->runner->work_ns;
}

static bool affords(const struct trial_maker *maker, const struct node *node) {
    return corpus_affords(maker->corpus, node, maker->rng);
}

/* What has followed before, and where that runs out, whatever the state takes. */
static const struct node *draw_next(const struct trial_maker *maker, const struct node *after) {
    const struct node *next = after ? corpus_draw_sequel(after, maker->rng) : NULL;
    if (next || !strategies_allow(maker->strategies, STRATEGY_SEQUENCE) ||
        rng_one_in(maker->rng, 2))
        return next;
    return corpus_draw_message(maker->corpus, (after ? after : maker->runner->prefix)->after.state,
                               maker->rng);
}

static void add_sequels(const struct trial_maker *maker, struct draft *draft,
                        const struct node *after, size_t count) {
    while (count-- && (after = draw_next(maker, after)))
        if (after->step.kind == STEP_WAIT ? may_wait(maker) : affords(maker, after))
            draft_add(draft, &after->step);
}

void trial_go_on(struct trial_maker *maker, struct trial *trial, size_t count) {
    if (!is_harness(maker))
        add_sequels(maker, &trial->draft, trial->origin, count);
    while (is_harness(maker) && count--)
        draft_add(&trial->draft, &(struct step){.kind = STEP_PASS, .connection = 1});
}

void trial_finish(struct trial_maker *maker, struct trial *trial) {
    if (trial->finished)
        return;
    trial->finished = true;
    /* What a peer sends may count only once it has hung up. */
    uint8_t first = trial->draft.steps.items[0].connection;
    if (first != 1 && trial->draft.steps.len == 1 && !trial->message && is_stream(maker) &&
        rng_one_in(maker->rng, 2))
        draft_add(&trial->draft, &(struct step){.kind = STEP_CLOSE, .connection = first});
    int flights_left = maker->corpus->seed_flights - maker->runner->prefix->after.messages;
    trial_go_on(maker, trial,
                is_harness(maker) ? (size_t)MIN(MAX(flights_left, 0), MAX_FLIGHTS) + EXTRA_FLIGHTS
                                  : MAX_TAIL);
    if (is_stream(maker))
        draft_add(&trial->draft, &(struct step){.kind = STEP_CLOSE, .connection = 1});
}

static void borrow(void *owner, struct draft *draft, bool several) {
    const struct trial_maker *maker = owner;
    const struct node *node =
        corpus_draw_message(maker->corpus, maker->runner->prefix->after.state, maker->rng);
    if (!node)
        return;
    /* A message often works only after the one before it. */
    if (several && node->parent->queue && step_is_message(&node->parent->step) &&
        rng_one_in(maker->rng, 2) && affords(maker, node->parent))
        draft_add(draft, &node->parent->step);
    struct material material = material_of(node);
    draft_add(draft, &material.step);
    if (several)
        add_sequels(maker, draft, node, rng_below(maker->rng, MAX_SHUFFLED_TAIL + 1));
}

/* Some of the last messages that led to a notable one, or just notable ones. */
static void add_strand(const struct trial_maker *maker, struct draft *draft) {
    size_t first = draft->steps.len;
    bool related = rng_one_in(maker->rng, 2);
    const struct node *node = NULL;
    for (size_t count = 2 + rng_below(maker->rng, MAX_STRAND - 1); count > 0; count--) {
        node = node && related ? node->parent : corpus_draw_notable(maker->corpus, maker->rng);
        if (!node || !node->parent)
            return;
        if (node->step.kind == STEP_SEND && !(related && rng_one_in(maker->rng, 4)) &&
            affords(maker, node))
            *VEC_INSERT(&draft->steps, first) = node->step;
    }
}

/* Bugs of order need several valid messages in the right places at once, and none of them shows
 * anything new alone. So a whole strand of such is woven into the rest of a conversation. */
static void weave(struct trial_maker *maker, struct trial *trial) {
    const struct node *node = trial->origin;
    for (size_t i = 0; node && i < MAX_TAIL; i++)
        if ((node = corpus_draw_seed_sequel(node, maker->rng)) && node->step.kind != STEP_WAIT &&
            affords(maker, node))
            draft_add(&trial->draft, &node->step);
    size_t first_other = trial->draft.steps.len;
    add_strand(maker, &trial->draft);
    mutate_interleave(&trial->draft, first_other, maker->rng);
    trial->origin = NULL;
}

static void shuffle(struct trial_maker *maker, struct trial *trial) {
    const struct sequence_sources sources = {
        .borrow = borrow,
        .owner = maker,
        .history = maker->runner->history.items,
        .history_len = maker->runner->history.len,
        .stream = is_stream(maker),
        .waits = may_wait(maker),
        .reconnects = maker->reconnects,
    };
    trial_go_on(maker, trial, rng_below(maker->rng, MAX_SHUFFLED_TAIL + 1));
    mutate_sequence(&trial->draft, &sources, maker->rng);
    size_t room = (size_t)TALK_MAX_STEPS / 4;
    trial->draft.steps.len = MIN(trial->draft.steps.len, room);
    trial->origin = NULL;
}

static void choose_sources(struct trial_maker *maker, size_t len) {
    const struct node *donor =
        corpus_draw_message(maker->corpus, maker->runner->prefix->after.state, maker->rng);
    maker->sources.donor = donor ? node_input(donor) : view_of(NULL, 0);
    size_t most = is_stream(maker) || is_harness(maker) ? TALK_MAX_MESSAGE : MAX_DATAGRAM;
    size_t usual = rng_one_in(maker->rng, 16) ? 1 << 17 : USUAL_MAX_LEN;
    maker->sources.max_len = MIN(most, len + usual);
}

static bool allows_all_bytes(const struct trial_maker *maker) {
    return strategies_allow(maker->strategies, STRATEGY_HEAD) &&
           strategies_allow(maker->strategies, STRATEGY_CONTENT);
}

static bool mutate_fields(struct trial_maker *maker, struct trial *trial,
                          const struct material *material) {
    instance_copy(&trial->fields, material->fields);
    if (trial->strategy == STRATEGY_HEAD
            ? !mutate_head(&maker->field_mutator, &trial->fields, maker->rng)
            : !mutate_content(&maker->field_mutator, &trial->fields, &maker->sources, maker->rng))
        return false;
    use_fields(maker, trial);
    return true;
}

static void mutate_plainly(struct trial_maker *maker, struct trial *trial,
                           const struct material *material) {
    buf_set(&trial->bytes, buf_view(&material->step.data));
    if (maker->custom.mutate && rng_one_in(maker->rng, 2))
        maker->custom.mutate(maker->custom.owner, &trial->bytes, maker->sources.donor,
                             maker->sources.max_len);
    else
        mutate_message(&trial->bytes, &maker->sources, maker->rng);
    use_bytes(maker, trial);
}

/* Finished cases get about a quarter of the time. A message that has grown long is the likeliest
 * to do its harm later. In a harness, the peers' further flights are the point. */
static bool should_finish(const struct trial_maker *maker, const struct trial *trial,
                          const struct material *material) {
    if (is_harness(maker))
        return rng_one_in(maker->rng, 4);
    bool grown =
        trial->changed == 0 && trial->draft.steps.items[0].data.len > material->step.data.len + 32;
    return rng_one_in(maker->rng, grown ? 2 : 16);
}

bool trial_mutate(struct trial_maker *maker, struct trial *trial, const struct material *material) {
    trial_plain(trial, material);
    bool plainly =
        !material->fields || (allows_all_bytes(maker) && !is_harness(maker) &&
                              rng_one_in(maker->rng, maker->custom.mutate ? 2 : PLAIN_ONE_IN));
    if (plainly)
        trial->message = NULL;
    trial->strategy = strategies_draw(maker->strategies, trial->message, maker->rng);
    if (trial->strategy == STRATEGY_COUNT)
        return false;
    if (trial->strategy == STRATEGY_SEQUENCE) {
        if (!is_harness(maker) && rng_one_in(maker->rng, 3))
            weave(maker, trial);
        else
            shuffle(maker, trial);
    } else {
        choose_sources(maker, material->step.data.len);
        if (plainly)
            mutate_plainly(maker, trial, material);
        else if (!mutate_fields(maker, trial, material))
            return false;
    }
    if (should_finish(maker, trial, material))
        trial_finish(maker, trial);
    return true;
}

bool trial_edit(struct trial_maker *maker, struct trial *trial, const struct material *material,
                const struct draft *probe, const struct edit *edit) {
    if (material->step.data.len + edit->len > TALK_MAX_MESSAGE)
        return false;
    trial_plain(trial, material);
    trial->strategy = STRATEGY_CONTENT;
    edit_apply(edit, buf_view(&material->step.data), &trial->bytes);
    if (material->fields) {
        instance_copy(&trial->fields, material->fields);
        instance_overwrite(&trial->fields, buf_view(&trial->bytes));
        if (!allows_all_bytes(maker) && !instance_heads_equal(&trial->fields, material->fields))
            return false;
        use_fields(maker, trial);
    } else {
        lengths_mend(&trial->bytes, edit->offset, edit->removed, edit->len, false);
        use_bytes(maker, trial);
    }
    for (size_t i = 1; i <= edit->step; i++)
        draft_add(&trial->draft, &probe->steps.items[i]);
    /* The next flight, or the old message once more, shows what the target wants next. */
    if (edit->watched && is_harness(maker))
        trial_go_on(maker, trial, 1);
    else if (edit->watched && strategies_allow(maker->strategies, STRATEGY_SEQUENCE))
        draft_add(&trial->draft, &material->step);
    trial->edit = edit->watched ? edit : NULL;
    return true;
}
