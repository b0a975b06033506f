#include "engine/peers.h"

enum { PEER = 2, IMITATION_DRAWS = 16 };

/* A port where nothing listens leads to a listener that the conversation made, or nowhere. */
static struct endpoint stray_tcp = {TRANSPORT_TCP, .port = 1};
static struct endpoint stray_udp = {TRANSPORT_UDP, .port = 1};

static const struct step peer_probes[] = {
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
           !is_peers(node->continuation);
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
            return &peer_probes[i];
    return NULL;
}

bool peer_join(struct batch *batch, struct node *node, struct node **joined, struct error *err) {
    *joined = NULL;
    if (node->peer_probed || (!node->seed && node->novelty < NOVELTY_EDGE) ||
        !may_want_peer(batch, node))
        return true;
    node->peer_probed = true;
    if (node->after.open != 1) {
        *joined = has_silent_peer(node) ? node : NULL;
        return true;
    }
    runner_set_prefix(batch->runner, node);
    if (!batch_play(batch, peer_probes, COUNT_OF(peer_probes), case_with(CASE_UNMEASURED), err))
        return false;
    const struct step *probe = first_answered(&batch->take.result);
    if (!probe)
        return true;

    struct step step = *probe;
    struct endpoint newest = {step.to ? step.to->transport : TRANSPORT_ANY};
    step.to = step.to ? &newest : NULL;
    if (!batch_play(batch, &step, 1, case_with(CASE_ALL_FEATURES), err))
        return false;
    size_t edges = batch->corpus->coverage.edges;
    struct admission_request request = {1, NOVELTY_EDGE, 0,
                                        .origin = node}; /* what followed it, follows here */
    *joined = corpus_admit(batch->corpus, node, &batch->take, &request).last;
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

static struct base_message peer_says(const struct buf *data) {
    return (struct base_message){{.kind = STEP_SEND, .connection = PEER, .data = *data}};
}

struct base_message peer_echo(const struct node *joined) {
    const struct buf *heard = said_after(&joined->step, PEER);
    const struct node *request = is_peers(joined) ? joined->parent : joined;
    return peer_says(heard ? heard : &request->step.data);
}

struct base_message peer_imitation(const struct node *joined, const struct tree *tree,
                                   struct rng *rng) {
    for (size_t i = 0; i < IMITATION_DRAWS; i++) {
        const struct node *node = tree->nodes.items[rng_below(rng, tree->nodes.len)];
        const struct buf *said = said_after(&node->step, 1);
        if (said)
            return peer_says(said);
    }
    return peer_echo(joined);
}
