#include "talk/stream.h"

/* A number that is further ahead than any window belongs to no byte of this connection. */
enum { MAX_WINDOW = 1 << 30 };

static bool is_after(uint32_t a, uint32_t b) {
    return a != b && a - b < MAX_WINDOW;
}

static bool acknowledges(const struct segment *segment, uint32_t seq) {
    return segment->flags & TCP_ACK && is_after(segment->ack, seq);
}

static bool is_due(const struct stream *stream, enum side side, const struct segment *segment) {
    const struct half *other = &stream->halves[!side];
    return !is_after(segment->seq, stream->halves[side].next) &&
           !(other->started && acknowledges(segment, other->next));
}

/* Passes on what is new in the segment. */
static void deliver(struct stream *stream, enum side side, const struct segment *segment) {
    struct half *half = &stream->halves[side];
    if (is_after(segment->seq, half->next)) {
        stream->lossy |= !(segment->flags & TCP_RST);
        half->next = segment->seq;
    }
    uint32_t seen = half->next - segment->seq;
    uint32_t len = (uint32_t)segment->data.len + segment->missing + (segment->flags & TCP_FIN);
    if (seen >= len && !(segment->flags & TCP_RST))
        return;
    half->next += len - MIN(seen, len);
    stream->lossy |= segment->missing > 0;
    stream->deliver(stream->context, side, view_slice(segment->data, seen, SIZE_MAX),
                    segment->flags);
}

static void deliver_held(struct stream *stream, enum side side) {
    struct half *half = &stream->halves[side];
    struct segment segment = half->held.items[0];
    VEC_REMOVE(&half->held, 0);
    half->held_bytes -= segment.data.len;
    deliver(stream, side, &segment);
    free((void *)segment.data.data);
}

static bool deliver_if_due(struct stream *stream, enum side side) {
    const struct half *half = &stream->halves[side];
    bool due = half->held.len && is_due(stream, side, half->held.items);
    if (due)
        deliver_held(stream, side);
    return due;
}

static void deliver_all_due(struct stream *stream) {
    while (deliver_if_due(stream, SIDE_CLIENT) || deliver_if_due(stream, SIDE_SERVER))
        continue;
}

/* Stops waiting for whatever keeps the earliest held segment back. */
static void skip_gap(struct stream *stream) {
    const struct half *client = &stream->halves[SIDE_CLIENT], *server = client + 1;
    bool client_first = client->held.len;
    if (client->held.len && server->held.len) {
        const struct segment *request = client->held.items, *reply = server->held.items;
        client_first = acknowledges(reply, request->seq);
        if (client_first == acknowledges(request, reply->seq))
            client_first = request->arrival < reply->arrival;
    }
    deliver_held(stream, client_first ? SIDE_CLIENT : SIDE_SERVER);
    deliver_all_due(stream);
}

static void hold(struct half *half, struct segment segment) {
    size_t at = half->held.len;
    while (at > 0 && is_after(half->held.items[at - 1].seq, segment.seq))
        at--;
    struct buf copy = {0};
    buf_set(&copy, segment.data);
    segment.data = buf_view(&copy);
    *VEC_INSERT(&half->held, at) = segment;
    half->held_bytes += copy.len;
}

void stream_add(struct stream *stream, enum side side, const struct packet *packet) {
    struct half *half = &stream->halves[side], *other = &stream->halves[!side];
    struct segment segment = {
        .seq = packet->seq + !!(packet->flags & TCP_SYN),
        .ack = packet->ack,
        .missing = (uint32_t)packet->missing,
        .arrival = stream->arrivals++,
        .flags = packet->flags,
        .data = packet->payload,
    };
    if (!half->started) {
        half->started = true;
        half->first = half->next = segment.seq;
    }
    if (!other->started && packet->flags & TCP_SYN && packet->flags & TCP_ACK) {
        other->started = true;
        other->first = other->next = segment.ack;
    }
    if (!segment.data.len && !segment.missing && !(segment.flags & (TCP_FIN | TCP_RST)))
        return;

    if (is_due(stream, side, &segment))
        deliver(stream, side, &segment);
    else
        hold(half, segment);
    deliver_all_due(stream);
    while (half->held.len > STREAM_MAX_HELD || half->held_bytes > STREAM_MAX_HELD_BYTES)
        skip_gap(stream);
}

void stream_flush(struct stream *stream) {
    while (stream->halves[SIDE_CLIENT].held.len || stream->halves[SIDE_SERVER].held.len)
        skip_gap(stream);
    VEC_FREE(&stream->halves[SIDE_CLIENT].held);
    VEC_FREE(&stream->halves[SIDE_SERVER].held);
}

size_t stream_memory(const struct stream *stream) {
    enum { PER_SEGMENT = sizeof(struct segment) + 64 }; /* with the allocator's share */
    const struct half *halves = stream->halves;
    return halves[0].held_bytes + halves[1].held_bytes +
           (halves[0].held.cap + halves[1].held.cap) * PER_SEGMENT;
}
