/* A conversation in the formats of other tools. Each function appends a whole file. */
#pragma once

#include "talk/talk.h"

/* The messages of connection 1: joined, or each after its length as AFLNet's replay files have. */
void export_raw(const struct talk *talk, struct buf *out);
void export_aflnet(const struct talk *talk, struct buf *out);

/* Whether those two lose more than the replies and a last hang-up. */
bool export_flat_loses_steps(const struct talk *talk);

/* Both sides, as IPv4 on loopback. `service` is the main listener, and has a port. */
void export_pcap(const struct talk *talk, const struct endpoint *service, struct buf *out);

/* A part of a message that repeats a part of what an earlier step got on connection 1. */
struct echo {
    size_t step, offset, len;
    size_t source_step, source_offset;
};

struct script_plan {
    const char *title;
    const char *expect;      /* the finding's name, or NULL */
    struct endpoint service; /* zeroed if the script must be told */
    VEC(struct echo) echoes; /* in the order of their steps and offsets */
};

/* A program that needs only Python's own library. */
void export_python(const struct talk *talk, const struct script_plan *plan, struct buf *out);
