#include "engine/peers.h"

enum { PEER = 2, IMITATION_DRAWS = 16 };

/* A port where nothing listens leads to a listener that the conversation made, or nowhere. */
static struct endpoint stray_tcp = {TRANSPORT_TCP, .port = 1};
static struct endpoint stray_udp = {TRANSPORT_UDP, .port = 1};

static const struct step knocks[] = {
    {.kind = STEP_ACCEPT, .connection = PEER},
    {.kind = STEP_OPEN, .connection = PEER, .to = &stray_tcp},
    {.kind = STEP_OPEN, .connection = PEER, .to = &stray_udp},
};

static bool is_peers(const struct node *node) {
    return node && node->step.connection != 1;
}

static bool may_want_peer(const struct batch *batch, const struct node *node) {
    const struct target_info *target = executor_target(batch->runner->executor);
    VEC_EACH (child, &node->children)
        if (is_peers(*child) && (*child)->seed)
            return false;
    return !target->harness && target->can.owns_target && node_is_live(node) && !is_peers(node) &&
           !is_peers(node->sequel);
}

/* Whether a peer has joined, and has yet to speak. */
static bool has_silent_peer(const struct node *node) {
    while (node && node->step.connection != PEER)
        node = node->parent;
    return node && !node->step.name && !node->seed &&
           (node->step.kind == STEP_OPEN || node->step.kind == STEP_ACCEPT);
}

static const struct step *first_answered(const struct result *result) {
    for (size_t i = 0; i < result_sound_steps(result); i++)
        if (result->steps[i].delivered)
            return &knocks[i];
    return NULL;
}

bool peer_join(struct batch *batch, struct node *node, struct node **joined, struct error *err) {
    *joined = NULL;
    if (node->knocked || (!node->seed && node->merit < MERIT_EDGE) || !may_want_peer(batch, node))
        return true;
    node->knocked = true;
    if (node->after.open != 1) {
        *joined = has_silent_peer(node) ? node : NULL;
        return true;
    }
    runner_aim(batch->runner, node);
    if (!batch_play(batch, knocks, COUNT_OF(knocks), case_with(CASE_UNMEASURED), err))
        return false;
    const struct step *knock = first_answered(&batch->take.result);
    if (!knock)
        return true;

    struct step step = *knock;
    struct endpoint newest = {step.to ? step.to->transport : TRANSPORT_ANY};
    step.to = step.to ? &newest : NULL;
    if (!batch_play(batch, &step, 1, case_with(CASE_ALL_FEATURES), err))
        return false;
    size_t edges = batch->corpus->coverage.edges;
    struct claim claim = {1, MERIT_EDGE, 0, .origin = node}; /* what followed it, follows here */
    *joined = corpus_admit(batch->corpus, node, &batch->take, &claim).last;
    return !*joined || batch->corpus->coverage.edges == edges ||
           batch_announce(batch, *joined, err);
}

/* What the target said on a connection after the step, or NULL. */
static const struct buf *said_after(const struct step *step, uint8_t connection) {
    VEC_EACH (reply, &step->replies)
        if (reply->kind == REPLY_DATA && reply->connection == connection &&
            reply->data.len <= TALK_MAX_MESSAGE)
            return &reply->data;
    return NULL;
}

static struct material peer_says(const struct buf *data) {
    return (struct material){{.kind = STEP_SEND, .connection = PEER, .data = *data}};
}

struct material peer_echo(const struct node *joined) {
    const struct buf *heard = said_after(&joined->step, PEER);
    const struct node *request = is_peers(joined) ? joined->parent : joined;
    return peer_says(heard ? heard : &request->step.data);
}

struct material peer_imitation(const struct node *joined, const struct tree *tree,
                               struct rng *rng) {
    for (size_t i = 0; i < IMITATION_DRAWS; i++) {
        const struct node *node = tree->nodes.items[rng_below(rng, tree->nodes.len)];
        const struct buf *said = said_after(&node->step, 1);
        if (said)
            return peer_says(said);
    }
    return peer_echo(joined);
}
