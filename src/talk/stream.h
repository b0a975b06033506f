/* Puts the segments of one TCP connection back in the order in which its two ends saw them: each
 * byte once, after the bytes before it and after those that it acknowledges. */
#pragma once

#include "base/vec.h"
#include "talk/packet.h"

enum side { SIDE_CLIENT, SIDE_SERVER };

/* What may wait for a missing segment, on each side. Past that, the segment counts as lost. */
enum { STREAM_MAX_HELD = 2048, STREAM_MAX_HELD_BYTES = 4 << 20 };

struct segment {
    uint32_t seq, ack;
    uint32_t missing; /* as in struct packet */
    uint32_t arrival;
    uint8_t flags;
    struct view data;
};

/* Starts zeroed but for the first two members. */
struct stream {
    void (*deliver)(void *context, enum side side, struct view data, uint8_t flags);
    void *context;
    struct half {
        bool started;
        uint32_t first, next;     /* sequence numbers */
        VEC(struct segment) held; /* by sequence number; they own their data */
        size_t held_bytes;
    } halves[2];
    uint32_t arrivals;
    bool lossy; /* some bytes are not in the capture */
};

void stream_add(struct stream *stream, enum side side, const struct packet *packet);

/* Delivers all that is held, across any gaps, and frees it. */
void stream_flush(struct stream *stream);

size_t stream_memory(const struct stream *stream);
