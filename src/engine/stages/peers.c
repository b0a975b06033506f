/* Finds the connections that no seed or description tells of: those that the target opens, as a
 * proxy does, and those for which it begins to listen, as an FTP server does. The other stages then
 * get a round on what the peer at the other end might say. */
#include "engine/stages/stage.h"

enum {
    PEER = 2,      /* the connection's number */
    PEER_PART = 8, /* of the entry's cases, how many each of the peer's messages gets */
    IMITATION_DRAWS = 16,
};

/* Connecting to a port where nothing listens leads to a listener that the conversation made, if
 * there is one. */
static struct endpoint unused_tcp = {TRANSPORT_TCP, .port = 1};
static struct endpoint unused_udp = {TRANSPORT_UDP, .port = 1};

static const struct step probes[] = {
    {.kind = STEP_ACCEPT, .connection = PEER},
    {.kind = STEP_OPEN, .connection = PEER, .to = &unused_tcp},
    {.kind = STEP_OPEN, .connection = PEER, .to = &unused_udp},
};

static bool is_by_peer(const struct tree_node *node) {
    return node && node->step.connection != 1;
}

static bool is_worth_probing(const struct tree_node *entry) {
    if (entry->peer_probed || (!entry->seed && entry->novelty < NOVELTY_EDGE) ||
        entry->depth > TURN_MAX_DEPTH)
        return false;
    VEC_EACH (child, &entry->children)
        if (is_by_peer(*child) && (*child)->seed)
            return false;
    return node_is_live(entry) && !is_by_peer(entry) && !is_by_peer(entry->continuation);
}

/* Whether an earlier probe has connected a peer, which has yet to speak. */
static bool has_silent_peer(const struct tree_node *node) {
    while (node && node->step.connection != PEER)
        node = node->parent;
    return node && !node->step.name && !node->seed &&
           (node->step.kind == STEP_OPEN || node->step.kind == STEP_ACCEPT);
}

static const struct step *first_successful_probe(const struct result *result) {
    for (size_t i = 0; i < result_sound_steps(result); i++)
        if (result->steps[i].delivered)
            return &probes[i];
    return NULL;
}

/* If a peer can connect after the entry, adds that step to the corpus and sets *connected to it. */
static bool connect_peer(struct turn *turn, struct tree_node *entry, struct tree_node **connected,
                         struct error *err) {
    runner_set_prefix(turn->runner, entry);
    if (!runner_play(turn->runner, probes, COUNT_OF(probes), case_with(CASE_UNMEASURED),
                     turn->recording, err))
        return false;
    const struct step *probe = first_successful_probe(&turn->recording->result);
    if (!probe)
        return true;

    struct step step = *probe;
    struct endpoint newest_listener = {step.to ? step.to->transport : TRANSPORT_ANY};
    step.to = step.to ? &newest_listener : NULL;
    if (!runner_play(turn->runner, &step, 1, case_with(CASE_ALL_FEATURES), turn->recording, err))
        return false;
    /* With the entry as its origin, what followed the entry is tried after the new step too. */
    struct admission_request request = {.least_steps = 1,
                                        .novelty = NOVELTY_EDGE,
                                        .changed = 0,
                                        .origin = entry,
                                        .slowness = turn->runner->slowness};
    struct admission admission = corpus_admit(turn->corpus, entry, turn->recording, &request);
    *connected = admission.last;
    return !admission.last || !admission.edges ||
           reporter_found(turn->runner->reporter, admission.last, err);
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

/* An answer often begins as its question does. */
static struct base_message echo(const struct tree_node *connected) {
    const struct buf *heard = said_after(&connected->step, PEER);
    const struct tree_node *request = is_by_peer(connected) ? connected->parent : connected;
    return peer_says(heard ? heard : &request->step.data);
}

/* A proxy's upstream server speaks as the proxy itself does. */
static struct base_message imitation(const struct tree_node *connected, const struct tree *tree,
                                     struct rng *rng) {
    for (size_t i = 0; i < IMITATION_DRAWS; i++) {
        const struct tree_node *node = tree->nodes.items[rng_below(rng, tree->nodes.len)];
        const struct buf *said = said_after(&node->step, 1);
        if (said)
            return peer_says(said);
    }
    return echo(connected);
}

static bool fuzz_peer(const struct round *ended, struct tree_node *connected, struct error *err) {
    struct turn *turn = ended->turn;
    struct round round = {turn, ROUND_PEER, connected, .cases = ended->cases / PEER_PART};
    round_begin(&round, ended->entry->case_ns);
    const struct base_message echoed = echo(connected);
    const struct base_message imitated = imitation(connected, &turn->corpus->tree, turn->rng);
    bool ok = stages_run(&round, &echoed, err) && stages_run(&round, &imitated, err);
    round_end(&round);
    return ok;
}

static bool follow_up(void *self, const struct round *ended, struct error *err) {
    (void)self;
    struct tree_node *entry = ended->entry;
    bool borrowed = entry->parent != ended->prefix;
    if (borrowed || ended->turn->corpus->states.harness || !is_worth_probing(entry))
        return true;
    entry->peer_probed = true;
    struct tree_node *connected = NULL;
    if (entry->after.open == connection_bit(1)) {
        if (!connect_peer(ended->turn, entry, &connected, err))
            return false;
    } else if (has_silent_peer(entry)) {
        connected = entry;
    }
    return !connected || !node_is_live(connected) || fuzz_peer(ended, connected, err);
}

const struct stage stage_peers = {
    .name = "peers",
    .needs = {.owns_target = true},
    .strategies = 1U << STRATEGY_SEQUENCE,
    .follow_up = follow_up,
};
