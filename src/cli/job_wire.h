/* How a run's workers and the process that owns its folder talk. Both are the same program. */
#pragma once

#include "oracle/oracle.h"

enum packet_kind {
    PACKET_FOUND, /* a conversation */
    PACKET_SEED,  /* the same, to be kept whole */
    PACKET_CRASH, /* a conversation and its result */
    PACKET_STATS, /* JSON */
    PACKET_ERROR, /* a struct error, after which the worker ends */
};

struct packet_head {
    uint32_t kind;
    uint32_t sender;
    uint64_t execs; /* of all workers, when it was sent */
    uint64_t len;   /* of the body */
};

/* Empties the buffer and leaves room for the head. Append the body, then seal it. */
void packet_begin(struct buf *packet);
void packet_seal(struct buf *packet, struct packet_head head);

/* Takes a whole packet from the front of `rest`, if there is one. */
MUST_USE bool packet_take(struct view *rest, struct packet_head *head, struct view *body);

/* Appends what triage needs of a result with a crash. */
void packet_add_crash(struct buf *packet, const struct oracle *oracle, const struct result *result);

/* Takes that from the front of a body, from which the crash then borrows. */
const struct oracle *packet_take_crash(struct view *body, struct result *result,
                                       struct crash *crash);
