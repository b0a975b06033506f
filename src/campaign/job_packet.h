/* What passes between the pool and its forked jobs. Both ends are the same process image, so
 * structs go as they lie in memory, and a packet that does not parse is a broken invariant. */
#pragma once

#include "campaign/origin.h"
#include "oracle/oracle.h"

enum job_packet_kind {
    JOB_PACKET_FIND,         /* an origin and a conversation */
    JOB_PACKET_SUSPECT,      /* an oracle, a result and a conversation */
    JOB_PACKET_PRIVATE_FILE, /* a path */
    JOB_PACKET_STATS,        /* JSON */
    JOB_PACKET_ERROR,        /* a struct error, after which the job ends */
};

struct job_packet_head {
    enum job_packet_kind kind;
    uint32_t sender; /* a number that no other process of the campaign has had */
    uint64_t len;    /* of the body */
};

/* Empties the buffer and leaves room for the head. Append the body, then seal it. */
void job_packet_begin(struct buf *packet);
void job_packet_seal(struct buf *packet, enum job_packet_kind kind, uint32_t sender);

/* Takes a whole packet from the front of `rest`, if there is one. */
MUST_USE bool job_packet_take(struct view *rest, struct job_packet_head *head, struct view *body);

void job_packet_add_find(struct buf *packet, const struct talk *talk, enum talk_origin origin);
MUST_USE bool job_packet_read_find(struct view body, struct talk *talk, enum talk_origin *origin,
                                   struct error *err);

/* What triage needs of a suspect case: the result has no steps. */
struct suspect_case {
    const struct oracle *oracle;
    struct talk talk; /* the reader's to free */
    struct result result;
    struct crash crash; /* result.crash points here, unless it is NULL; it borrows from the body */
};

void job_packet_add_suspect(struct buf *packet, const struct oracle *oracle,
                            const struct talk *talk, const struct result *result);
MUST_USE bool job_packet_read_suspect(struct view body, struct suspect_case *suspect,
                                      struct error *err);
