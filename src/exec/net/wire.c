#include "exec/net/wire.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum { CHUNK = 64 << 10 };

static void add_reply(struct wires *wires, uint8_t connection, bool closed, struct view data) {
    struct agent_report *report = wires->report;
    struct agent_reply *last =
        report->reply_count ? &report->replies[report->reply_count - 1] : NULL;
    bool joins =
        last && !closed && last->connection == connection && wires->list[connection].stream;
    if (!joins && report->reply_count == AGENT_MAX_REPLIES)
        return;
    if (!joins)
        *(last = &report->replies[report->reply_count++]) =
            (struct agent_reply){.closed = closed, .connection = connection};
    data = view_slice(data, 0, AGENT_MAX_REPLY_BYTES - report->reply_bytes);
    buf_add(wires->bytes, data);
    last->len += (uint32_t)data.len;
    report->reply_bytes += (uint32_t)data.len;
}

static bool receive(struct wires *wires, uint8_t connection) {
    uint8_t chunk[CHUNK];
    struct wire *wire = &wires->list[connection];
    if (!wire->open || wire->at_end)
        return false;
    struct address from = {.len = sizeof from.local};
    ssize_t got = recvfrom(wire->fd, chunk, sizeof chunk, MSG_DONTWAIT, &from.any, &from.len);
    if (got < 0 && errno == EAGAIN)
        return false;
    if (got >= 0 && wire->to.len)
        wire->to = from;
    /* A delayed acknowledgement would hold back the server's next small write. */
    if (wire->stream)
        setsockopt(wire->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    wire->at_end = got < 0 || (got == 0 && wire->stream);
    add_reply(wires, connection, wire->at_end, view_of(chunk, got > 0 ? (size_t)got : 0));
    return true;
}

static bool transmit(struct wires *wires) {
    const struct wire *wire = &wires->list[wires->sending_on];
    if (!wire->open)
        return false;
    ssize_t sent =
        sendto(wire->fd, wires->unsent.data, wires->unsent.len, MSG_NOSIGNAL | MSG_DONTWAIT,
               wire->to.len ? &wire->to.any : NULL, wire->to.len);
    if (sent < 0 && errno == EAGAIN)
        return false;
    wires->report->delivered |= sent >= 0 && !wire->at_end;
    wires->unsent = view_slice(wires->unsent, (size_t)sent, SIZE_MAX);
    if (wires->unsent.len == 0)
        wires->sending_on = 0;
    return true;
}

bool wires_pump(struct wires *wires) {
    bool moved = transmit(wires);
    for (uint8_t connection = 1; connection <= TALK_MAX_CONNECTIONS; connection++)
        moved |= receive(wires, connection);
    return moved;
}

size_t wires_watch(const struct wires *wires, struct pollfd *events) {
    size_t count = 0;
    for (uint8_t connection = 1; connection <= TALK_MAX_CONNECTIONS; connection++) {
        const struct wire *wire = &wires->list[connection];
        short wanted = connection == wires->sending_on ? POLLIN | POLLOUT : POLLIN;
        if (wire->open && !wire->at_end)
            events[count++] = (struct pollfd){wire->fd, wanted, 0};
    }
    return count;
}

static void hang_up(struct wire *wire, bool resets) {
    if (wire->open && resets)
        setsockopt(wire->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    if (wire->open)
        close(wire->fd);
    *wire = (struct wire){0};
}

void wires_cut(struct wires *wires) {
    for (size_t i = 0; i < COUNT_OF(wires->list); i++)
        hang_up(&wires->list[i], true);
    wires->sending_on = 0;
}

void wires_begin_step(struct wires *wires, enum step_kind kind, uint8_t connection,
                      struct view data) {
    struct wire *wire = &wires->list[connection];
    bool hangs_up = kind == STEP_CLOSE || kind == STEP_RESET || kind == STEP_SHUTDOWN;
    wires->report->delivered = kind == STEP_WAIT || (hangs_up && wire->open && !wire->at_end);
    wires->unsent = data;
    wires->sending_on = kind == STEP_SEND ? connection : 0;
    if (kind == STEP_SHUTDOWN && wire->open)
        shutdown(wire->fd, SHUT_WR);
    else if (hangs_up || kind == STEP_OPEN || kind == STEP_ACCEPT)
        hang_up(wire, kind == STEP_RESET);
}

void wires_adopt(struct wires *wires, uint8_t connection, int fd) {
    int type = 0;
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    wires->list[connection] = (struct wire){.open = true, .stream = type != SOCK_DGRAM, .fd = fd};
    wires->report->delivered = true;
}

void wires_refuse(struct wires *wires, uint8_t connection) {
    hang_up(&wires->list[connection], false);
    wires->report->delivered = false;
    add_reply(wires, connection, true, view_of(NULL, 0));
}

void wires_dial(struct wires *wires, uint8_t connection, const struct port *port, bool follows) {
    const struct address *to = &port->address;
    int fd = socket(to->any.sa_family, port->type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        wires_adopt(wires, connection, fd);
    if (to->any.sa_family == AF_UNIX) /* gives it a name, to which datagrams can be answered */
        (void)!bind(fd, &to->any, sizeof(sa_family_t));
    if (fd >= 0 && follows && port->endpoint.transport == TRANSPORT_UDP)
        wires->list[connection].to = *to;
    else if (connect(fd, &to->any, to->len) != 0 && errno != EINPROGRESS)
        wires_refuse(wires, connection);
}

void wires_view_replies(const struct agent_report *report, struct view bytes,
                        struct reply_view *views) {
    for (size_t i = 0; i < report->reply_count; i++) {
        const struct agent_reply *reply = &report->replies[i];
        views[i] = (struct reply_view){
            .kind = reply->closed ? REPLY_CLOSED : REPLY_DATA,
            .connection = (uint8_t)((reply->connection - 1U) % TALK_MAX_CONNECTIONS + 1),
            .data = view_slice(bytes, 0, reply->len),
        };
        bytes = view_slice(bytes, reply->len, SIZE_MAX);
    }
}
