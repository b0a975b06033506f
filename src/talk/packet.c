#include "talk/packet.h"

#include "base/reader.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <stdlib.h>

enum {
    ETHERTYPE_QINQ = 0x88a8,
    ETHERTYPE_QINQ_OLD = 0x9100,
    ETHERTYPE_PPPOE = 0x8864,
    MAX_DATAGRAM = 1 << 16,
    FRAGMENT_UNIT = 8,
};

/* What an IP header says of the bytes after it. */
struct datagram {
    uint8_t protocol;
    struct view body;
    size_t missing;
    uint32_t id;
    size_t offset; /* of a fragment */
    bool more;
};

struct partial {
    uint64_t key;
    size_t len; /* 0 until the last fragment has come */
    size_t units;
    bool have[MAX_DATAGRAM / FRAGMENT_UNIT];
    uint8_t bytes[MAX_DATAGRAM];
};

/* For a header whose length has been checked. */
static uint32_t number_at(struct view header, size_t offset, size_t width) {
    struct reader reader = {view_slice(header, offset, width)};
    uint64_t value;
    REQUIRE(reader_uint(&reader, width, true, &value));
    return (uint32_t)value;
}

static const struct link_header {
    enum link_type type;
    uint8_t header_len;
    int8_t ethertype_at; /* -1: the IP header's own version tells */
} links[] = {
    {LINK_ETHERNET, 14, 12}, {LINK_LINUX_COOKED, 16, 14}, {LINK_LINUX_COOKED_2, 20, 0},
    {LINK_NULL, 4, -1},      {LINK_LOOP, 4, -1},          {LINK_PPP, 4, -1},
    {LINK_RAW, 0, -1},       {LINK_RAW_OLD, 0, -1},       {LINK_IPV4, 0, -1},
    {LINK_IPV6, 0, -1},
};

static const struct link_header *find_link(uint32_t type) {
    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (links[i].type == type)
            return &links[i];
    return NULL;
}

bool link_type_is_known(uint32_t link_type) {
    return find_link(link_type) != NULL;
}

static bool skip_link(struct reader *reader, const struct link_header *link) {
    struct view header;
    if (!link || !reader_take(reader, link->header_len, &header))
        return false;
    if (link->ethertype_at < 0)
        return true;
    uint32_t type = number_at(header, (size_t)link->ethertype_at, 2);
    while (type == ETHERTYPE_VLAN || type == ETHERTYPE_QINQ || type == ETHERTYPE_QINQ_OLD) {
        if (!reader_take(reader, 4, &header))
            return false;
        type = number_at(header, 2, 2);
    }
    if (type == ETHERTYPE_PPPOE)
        return reader_skip(reader, 8);
    return type == ETHERTYPE_IP || type == ETHERTYPE_IPV6;
}

/* Leaves the link's padding behind. */
static void take_body(struct view rest, size_t len, struct datagram *datagram) {
    datagram->body = view_slice(rest, 0, len);
    datagram->missing = len - datagram->body.len;
}

/* In both versions, a length of 0 is left for the network card to fill in. */
static bool decode_ipv4(struct reader *reader, struct packet *packet, struct datagram *datagram) {
    struct view header;
    size_t captured = reader_left(reader), header_len = (size_t)(reader->rest.data[0] & 15) * 4;
    if (header_len < 20 || !reader_take(reader, header_len, &header))
        return false;
    size_t len = number_at(header, 2, 2);
    if (len && len < header_len)
        return false;
    memcpy(packet->from.host + 12, header.data + 12, 4);
    memcpy(packet->to.host + 12, header.data + 16, 4);
    datagram->protocol = header.data[9];
    datagram->id = number_at(header, 4, 2);
    datagram->more = header.data[6] & 0x20;
    datagram->offset = (size_t)(number_at(header, 6, 2) & 0x1fff) * FRAGMENT_UNIT;
    take_body(reader->rest, (len ? len : captured) - header_len, datagram);
    return true;
}

static bool skip_extensions(struct datagram *datagram) {
    struct reader reader = {datagram->body};
    for (struct view header; !datagram->more && !datagram->offset;) {
        uint8_t kind = datagram->protocol;
        if (kind != IPPROTO_HOPOPTS && kind != IPPROTO_ROUTING && kind != IPPROTO_DSTOPTS &&
            kind != IPPROTO_FRAGMENT && kind != IPPROTO_AH)
            break;
        if (!reader_take(&reader, 8, &header))
            return false;
        datagram->protocol = header.data[0];
        if (kind == IPPROTO_FRAGMENT) {
            datagram->offset = number_at(header, 2, 2) & 0xfff8;
            datagram->more = header.data[3] & 1;
            datagram->id = number_at(header, 4, 4);
        } else if (!reader_skip(&reader, (size_t)header.data[1] * (kind == IPPROTO_AH ? 4 : 8))) {
            return false;
        }
    }
    datagram->body = reader.rest;
    return true;
}

static bool decode_ipv6(struct reader *reader, struct packet *packet, struct datagram *datagram) {
    struct view header;
    if (!reader_take(reader, 40, &header))
        return false;
    memcpy(packet->from.host, header.data + 8, 16);
    memcpy(packet->to.host, header.data + 24, 16);
    datagram->protocol = header.data[6];
    size_t len = number_at(header, 4, 2);
    take_body(reader->rest, len ? len : reader_left(reader), datagram);
    return skip_extensions(datagram);
}

static struct partial *find_partial(struct fragments *fragments, uint64_t key) {
    for (size_t i = 0; i < FRAGMENT_SLOTS; i++)
        if (fragments->slots[i] && fragments->slots[i]->key == key)
            return fragments->slots[i];
    struct partial **slot = &fragments->slots[fragments->next++ % FRAGMENT_SLOTS];
    if (!*slot)
        *slot = NEW(struct partial);
    memset(*slot, 0, offsetof(struct partial, bytes));
    (*slot)->key = key;
    return *slot;
}

static size_t units_in(size_t len) {
    return (len + FRAGMENT_UNIT - 1) / FRAGMENT_UNIT;
}

/* Returns whether the fragment completes a datagram, which then takes its place. */
static bool reassemble(struct fragments *fragments, const struct packet *packet,
                       struct datagram *datagram) {
    size_t end = datagram->offset + datagram->body.len;
    if (datagram->missing || !datagram->body.len || end > MAX_DATAGRAM)
        return false;
    uint64_t key = view_hash(view_of(&packet->from, sizeof packet->from), datagram->id);
    key = view_hash(view_of(&packet->to, sizeof packet->to), key) | 1;
    struct partial *partial = find_partial(fragments, key);
    memcpy(partial->bytes + datagram->offset, datagram->body.data, datagram->body.len);
    for (size_t unit = datagram->offset / FRAGMENT_UNIT; unit < units_in(end); unit++) {
        partial->units += !partial->have[unit];
        partial->have[unit] = true;
    }
    if (!datagram->more)
        partial->len = end;
    if (!partial->len || partial->units != units_in(partial->len))
        return false;
    partial->key = 0;
    datagram->body = view_of(partial->bytes, partial->len);
    return true;
}

void fragments_free(struct fragments *fragments) {
    for (size_t i = 0; i < FRAGMENT_SLOTS; i++)
        free(fragments->slots[i]);
    *fragments = (struct fragments){0};
}

static bool decode_transport(const struct datagram *datagram, struct packet *packet) {
    struct reader reader = {datagram->body};
    struct view header;
    if (datagram->protocol == IPPROTO_UDP && reader_take(&reader, 8, &header)) {
        packet->transport = TRANSPORT_UDP;
    } else if (datagram->protocol == IPPROTO_TCP && reader_take(&reader, 20, &header)) {
        size_t header_len = (size_t)(header.data[12] >> 4) * 4;
        if (header_len < 20 || !reader_skip(&reader, header_len - 20))
            return false;
        packet->transport = TRANSPORT_TCP;
        packet->seq = number_at(header, 4, 4);
        packet->ack = number_at(header, 8, 4);
        packet->flags = header.data[13];
    } else {
        return false;
    }
    packet->from.port = (uint16_t)number_at(header, 0, 2);
    packet->to.port = (uint16_t)number_at(header, 2, 2);
    packet->payload = reader.rest;
    packet->missing = datagram->missing;
    return packet->from.port && packet->to.port;
}

bool packet_decode(const struct frame *frame, struct fragments *fragments, struct packet *packet) {
    struct reader reader = {frame->bytes};
    struct datagram datagram = {0};
    *packet = (struct packet){0};
    if (!skip_link(&reader, find_link(frame->link_type)) || !reader_left(&reader))
        return false;
    int version = reader.rest.data[0] >> 4;
    if (version == 4 ? !decode_ipv4(&reader, packet, &datagram)
                     : version != 6 || !decode_ipv6(&reader, packet, &datagram))
        return false;
    if ((datagram.more || datagram.offset) && !reassemble(fragments, packet, &datagram))
        return false;
    return decode_transport(&datagram, packet);
}
