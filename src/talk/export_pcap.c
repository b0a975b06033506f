/* Makes up the packets that a conversation would have been. */
#include "talk/export.h"
#include "talk/mention.h"
#include "talk/packet.h"
#include "talk/stream.h"

#include <netinet/in.h>

enum {
    ETHERNET_BYTES = 14,
    IP_BYTES = 20,
    MAX_PAYLOAD = 65495, /* of a segment; a datagram takes 12 more */
    FIRST_CLIENT_PORT = 40000,
    FIRST_SERVER_PORT = 50000,
    DEFAULT_START_S = 1893456000, /* 2030 */
    PACKET_GAP_US = 100,
};

struct pcap_connection {
    enum transport transport; /* TRANSPORT_ANY until it is opened */
    uint16_t ports[2];        /* by enum side */
    uint32_t next[2];
    bool done[2];
};

struct pcap_writer {
    struct buf *out;
    const struct endpoint *service;
    uint64_t time_us;
    uint16_t opened;
    uint16_t offered; /* the port that the client named last */
    struct pcap_connection wires[TALK_MAX_CONNECTIONS + 1];
};

/* Big-endian, which the file's magic number declares for its own headers too. */
static void put(struct buf *out, uint64_t value, size_t width) {
    while (width--)
        buf_add_byte(out, (uint8_t)(value >> 8 * width));
}

/* RFC 1071's, over all from `start` on. */
static void set_checksum(struct buf *out, size_t start, size_t at, uint64_t sum) {
    for (size_t i = start; i < out->len; i++)
        sum += (uint64_t)out->data[i] << ((i - start) % 2 ? 0 : 8);
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    out->data[start + at] = (uint8_t)(~sum >> 8);
    out->data[start + at + 1] = (uint8_t)~sum;
}

static void add_lower_headers(struct pcap_writer *writer, uint8_t protocol, size_t len) {
    struct buf *out = writer->out;
    writer->time_us += PACKET_GAP_US;
    put(out, writer->time_us / 1000000, 4);
    put(out, writer->time_us % 1000000, 4);
    put(out, ETHERNET_BYTES + IP_BYTES + len, 4);
    put(out, ETHERNET_BYTES + IP_BYTES + len, 4);

    memset(buf_extend(out, 12), 0, 12);
    put(out, 0x0800, 2);
    size_t start = out->len;
    put(out, 0x4500, 2);
    put(out, IP_BYTES + len, 2);
    put(out, 0x4000, 4); /* no id, and not to be fragmented */
    put(out, 64, 1);
    put(out, protocol, 1);
    put(out, 0, 2);
    put(out, INADDR_LOOPBACK, 4);
    put(out, INADDR_LOOPBACK, 4);
    set_checksum(out, start, 10, 0);
}

static void add_packet(struct pcap_writer *writer, struct pcap_connection *wire, enum side from,
                       uint8_t flags, struct view data) {
    struct buf *out = writer->out;
    bool tcp = wire->transport == TRANSPORT_TCP;
    uint8_t protocol = tcp ? IPPROTO_TCP : IPPROTO_UDP;
    size_t len = (tcp ? 20 : 8) + data.len;
    add_lower_headers(writer, protocol, len);

    size_t start = out->len;
    put(out, wire->ports[from], 2);
    put(out, wire->ports[!from], 2);
    if (tcp) {
        put(out, wire->next[from], 4);
        put(out, flags & TCP_ACK ? wire->next[!from] : 0, 4);
        put(out, 0x5000 | flags, 2);
        put(out, 0xffff, 2);
        put(out, 0, 4);
        wire->next[from] += (uint32_t)data.len + !!(flags & (TCP_SYN | TCP_FIN));
    } else {
        put(out, len, 2);
        put(out, 0, 2);
    }
    buf_add(out, data);
    set_checksum(out, start, tcp ? 16 : 6, 2 * (uint64_t)INADDR_LOOPBACK + protocol + len);
}

static void add_data(struct pcap_writer *writer, struct pcap_connection *wire, enum side from,
                     struct view data) {
    if (wire->transport == TRANSPORT_UDP)
        add_packet(writer, wire, from, 0, view_slice(data, 0, MAX_PAYLOAD + 12));
    for (size_t at = 0; wire->transport == TRANSPORT_TCP && at < data.len; at += MAX_PAYLOAD) {
        uint8_t flags = data.len - at <= MAX_PAYLOAD ? TCP_ACK | TCP_PSH : TCP_ACK;
        add_packet(writer, wire, from, flags, view_slice(data, at, MAX_PAYLOAD));
        if (!(flags & TCP_PSH))
            add_packet(writer, wire, (enum side) !from, TCP_ACK, view_of(NULL, 0));
    }
}

static void hang_up(struct pcap_writer *writer, struct pcap_connection *wire, enum side from,
                    uint8_t flag) {
    if (wire->transport == TRANSPORT_TCP && !wire->done[from])
        add_packet(writer, wire, from, TCP_ACK | flag, view_of(NULL, 0));
    wire->done[from] = true;
}

static void open_wire(struct pcap_writer *writer, struct pcap_connection *wire,
                      const struct step *step) {
    const struct endpoint *to = step->to && step->to->port ? step->to : writer->service;
    enum transport transport = to->transport ? to->transport : writer->service->transport;
    enum side caller = step->kind == STEP_OPEN ? SIDE_CLIENT : SIDE_SERVER;
    hang_up(writer, wire, SIDE_CLIENT, TCP_FIN);
    *wire = (struct pcap_connection){
        .transport = transport == TRANSPORT_UDP ? TRANSPORT_UDP : TRANSPORT_TCP,
        .ports = {FIRST_CLIENT_PORT + writer->opened,
                  caller == SIDE_CLIENT ? to->port : FIRST_SERVER_PORT + writer->opened},
        .next = {1000, 5000},
    };
    writer->opened++;
    if (caller == SIDE_SERVER && writer->offered)
        wire->ports[SIDE_CLIENT] = writer->offered;
    if (wire->transport == TRANSPORT_UDP)
        return;
    add_packet(writer, wire, caller, TCP_SYN, view_of(NULL, 0));
    add_packet(writer, wire, (enum side) !caller, TCP_SYN | TCP_ACK, view_of(NULL, 0));
    add_packet(writer, wire, caller, TCP_ACK, view_of(NULL, 0));
}

static void add_step(struct pcap_writer *writer, const struct step *step) {
    struct pcap_connection *wire = &writer->wires[step->connection];
    struct mentions mentions = mentions_in(buf_view(&step->data));
    if (mentions.count)
        writer->offered = mentions.ports[0];
    writer->time_us += (uint64_t)step->wait_ms * 1000;
    if (step->kind == STEP_OPEN || step->kind == STEP_ACCEPT)
        open_wire(writer, wire, step);
    else if (step->kind == STEP_SEND && !wire->done[SIDE_CLIENT])
        add_data(writer, wire, SIDE_CLIENT, buf_view(&step->data));
    else if (step->kind == STEP_CLOSE || step->kind == STEP_SHUTDOWN || step->kind == STEP_RESET)
        hang_up(writer, wire, SIDE_CLIENT, step->kind == STEP_RESET ? TCP_RST : TCP_FIN);

    VEC_EACH (reply, &step->replies) {
        wire = &writer->wires[reply->connection];
        if (reply->kind == REPLY_CLOSED)
            hang_up(writer, wire, SIDE_SERVER, TCP_FIN);
        else
            add_data(writer, wire,
                     reply->kind == REPLY_FLIGHT_TO_SERVER ? SIDE_CLIENT : SIDE_SERVER,
                     buf_view(&reply->data));
    }
}

void export_pcap(const struct talk *talk, const struct endpoint *service, struct buf *out) {
    struct pcap_writer writer = {.out = out, .service = service};
    writer.time_us =
        (uint64_t)(talk->environment.clock_s > 0 ? talk->environment.clock_s : DEFAULT_START_S) *
        1000000;
    put(out, 0xa1b2c3d4, 4);
    put(out, 0x00020004, 4); /* version 2.4 */
    put(out, 0, 8);
    put(out, 256 << 10, 4); /* the snapshot length */
    put(out, LINK_ETHERNET, 4);
    VEC_EACH (step, &talk->steps)
        add_step(&writer, step);
}
