#include "record/relay.h"

#include "base/clock.h"
#include "talk/mention.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    TURN_MS = 20,
    SILENCE_MS = 2000, /* after which the client is taken to wait for one of the target's timers */
    MAX_DOORS = 128,
    MAX_UNSENT = 64 << 20,
    MAX_READ = 64 << 10,
};

/* A socket of ours at a place where the target listens, or has said that it does. */
struct door {
    int fd;
    struct endpoint endpoint;
    bool lasting; /* beyond this conversation */
};

/* One of the conversation's connections. A datagram link borrows its door's socket. */
struct link {
    bool open, datagram;
    int fd;
    struct sockaddr_storage peer;
    socklen_t peer_len;
    struct buf unsent;
    bool client_done, target_done;
};

struct relay {
    struct executor *executor;
    struct client *client;
    struct relay_hooks hooks;
    VEC(struct door) doors;
    struct link links[TALK_MAX_CONNECTIONS + 1];
    struct talk talk;
    enum outcome outcome;
    uint16_t offered; /* a port at which the client waits for the target, or 0 */
    uint64_t active_ms;
    uint8_t chunk[MAX_READ];
};

static socklen_t loopback(int family, uint16_t port, struct sockaddr_storage *address) {
    struct sockaddr_in v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_in6 v6 = {AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT, 0};
    socklen_t len = family == AF_INET ? sizeof v4 : sizeof v6;
    memcpy(address, family == AF_INET ? (void *)&v4 : (void *)&v6, len);
    return len;
}

/* -1 with errno set if the port cannot be had. */
static int bind_loopback(struct relay *relay, int family, int type, uint16_t port) {
    struct sockaddr_storage address;
    socklen_t len = loopback(family, port, &address);
    int fd = client_socket(relay->client, family, type);
    if (fd >= 0 && type == SOCK_STREAM)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (fd < 0 || (bind(fd, (struct sockaddr *)&address, len) == 0 &&
                   (type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0)))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static bool port_is_taken(struct relay *relay, int family, int type, uint16_t port) {
    int fd = bind_loopback(relay, family, type, port);
    if (fd >= 0)
        close(fd);
    return fd < 0 && errno == EADDRINUSE;
}

static bool add_door(struct relay *relay, int fd, const struct endpoint *endpoint, bool lasting) {
    if (fd >= 0)
        VEC_PUSH(&relay->doors, (struct door){fd, *endpoint, lasting});
    return fd >= 0;
}

/* IPv6 may be missing. */
static bool open_doors(struct relay *relay, const struct endpoint *at, bool lasting) {
    if (at->transport == TRANSPORT_UNIX)
        return add_door(relay, client_listen_at(relay->client, at->path), at, lasting);
    int type = at->transport == TRANSPORT_UDP ? SOCK_DGRAM : SOCK_STREAM;
    if (!add_door(relay, bind_loopback(relay, AF_INET, type, at->port), at, lasting))
        return false;
    add_door(relay, bind_loopback(relay, AF_INET6, type, at->port), at, lasting);
    return true;
}

static void remove_door(struct relay *relay, size_t index) {
    close(relay->doors.items[index].fd);
    VEC_REMOVE(&relay->doors, index);
}

static size_t lasting_doors(const struct relay *relay) {
    size_t count = 0;
    VEC_EACH (door, &relay->doors)
        count += door->lasting;
    return count;
}

static void open_named_doors(struct relay *relay, struct view reply) {
    struct mentions mentions = mentions_in(reply);
    for (size_t i = 0; i < mentions.count; i++) {
        while (relay->doors.len + 2 > MAX_DOORS)
            remove_door(relay, lasting_doors(relay));
        open_doors(relay, &(struct endpoint){TRANSPORT_TCP, mentions.ports[i], ""}, false);
    }
}

static void note_offer(struct relay *relay, struct view message) {
    struct mentions mentions = mentions_in(message);
    for (size_t i = mentions.count; i-- > 0;) {
        bool ours = false;
        VEC_EACH (door, &relay->doors)
            ours |= door->endpoint.port == mentions.ports[i];
        if (!ours && port_is_taken(relay, AF_INET, SOCK_STREAM, mentions.ports[i]))
            relay->offered = mentions.ports[i];
    }
}

static void drop_link(struct link *link) {
    if (link->open && !link->datagram)
        close(link->fd);
    buf_free(&link->unsent);
    *link = (struct link){0};
}

static void flush_link(struct link *link) {
    if (!link->open || link->datagram)
        return;
    ssize_t sent = send(link->fd, link->unsent.data, link->unsent.len, MSG_NOSIGNAL);
    if (sent >= 0 || errno != EAGAIN)
        buf_splice(&link->unsent, 0, sent < 0 ? link->unsent.len : (size_t)sent, 0);
    if (!link->unsent.len && link->target_done)
        shutdown(link->fd, SHUT_WR);
    if (!link->unsent.len && link->target_done && link->client_done)
        drop_link(link);
}

static void drop_links(struct relay *relay) {
    for (size_t i = 0; i < COUNT_OF(relay->links); i++) {
        flush_link(&relay->links[i]);
        drop_link(&relay->links[i]);
    }
}

static void pass_on(struct relay *relay, const struct reply *reply) {
    struct link *link = &relay->links[reply->connection];
    if (!link->open)
        return;
    if (reply->connection == 1)
        open_named_doors(relay, buf_view(&reply->data));
    if (reply->kind == REPLY_CLOSED)
        link->target_done = true;
    else if (link->datagram)
        sendto(link->fd, reply->data.data, reply->data.len, 0, (struct sockaddr *)&link->peer,
               link->peer_len);
    else if (link->unsent.len < MAX_UNSENT)
        buf_add(&link->unsent, buf_view(&reply->data));
}

static struct step *last_step(struct relay *relay) {
    return &relay->talk.steps.items[relay->talk.steps.len - 1];
}

static void take_back_step(struct relay *relay) {
    step_free(last_step(relay));
    relay->talk.steps.len--;
}

/* Runs the last step. */
static bool run_step(struct relay *relay, bool *delivered, struct error *err) {
    struct step *step = last_step(relay);
    const struct result *result =
        executor_run_one(relay->executor, step, 1, case_with(CASE_CONTINUES), err);
    if (!result)
        return false;
    result_record_replies(result, step, 1);
    relay->outcome = result->outcome;
    relay->active_ms = clock_now_ms();
    *delivered = result->step_count && result->steps[0].delivered;
    return true;
}

static uint8_t free_number(const struct relay *relay) {
    for (uint8_t number = relay->talk.steps.len ? 2 : 1; number <= TALK_MAX_CONNECTIONS; number++)
        if (!relay->links[number].open)
            return number;
    return 0;
}

static void pass_on_replies(struct relay *relay) {
    VEC_EACH (reply, &last_step(relay)->replies)
        pass_on(relay, reply);
}

/* Only trying tells whether the target has called the client. */
static bool take_call(struct relay *relay, struct error *err) {
    uint8_t number = free_number(relay);
    bool called;
    if (!relay->offered || !number || relay->outcome != OUTCOME_IDLE)
        return true;
    talk_add(&relay->talk, STEP_ACCEPT, number);
    if (!run_step(relay, &called, err))
        return false;
    if (called) {
        struct sockaddr_storage address;
        socklen_t len = loopback(AF_INET, relay->offered, &address);
        int fd = client_socket(relay->client, AF_INET, SOCK_STREAM);
        (void)!connect(fd, (struct sockaddr *)&address, len); /* reading shows a failure */
        relay->links[number] = (struct link){.open = fd >= 0, .fd = fd};
        relay->offered = 0;
    }
    pass_on_replies(relay);
    if (!called && !last_step(relay)->replies.len)
        take_back_step(relay);
    return true;
}

static bool play(struct relay *relay, struct error *err) {
    bool delivered;
    if (!run_step(relay, &delivered, err))
        return false;
    pass_on_replies(relay);
    return last_step(relay)->kind != STEP_SEND || take_call(relay, err);
}

bool relay_end_conversation(struct relay *relay, struct error *err) {
    if (!relay->talk.steps.len)
        return true;
    drop_links(relay);
    while (relay->doors.len > lasting_doors(relay))
        remove_door(relay, relay->doors.len - 1);
    while (relay->talk.steps.len > TALK_MAX_STEPS + 1)
        take_back_step(relay);
    bool ok = relay->hooks.take(relay->hooks.context, &relay->talk, relay->outcome, err) &&
              executor_reset(relay->executor, err);
    talk_free(&relay->talk);
    relay->outcome = OUTCOME_IDLE;
    relay->offered = 0;
    return ok;
}

/* A client that is gone has given its port back. */
static bool datagram_client_is_there(struct relay *relay, const struct link *link) {
    const struct sockaddr_in *peer = (const void *)&link->peer; /* the port lies alike in both */
    return port_is_taken(relay, link->peer.ss_family, SOCK_DGRAM, ntohs(peer->sin_port));
}

static bool client_has_left(struct relay *relay) {
    for (struct link *link = relay->links; link < relay->links + COUNT_OF(relay->links); link++)
        if (link->open &&
            (link->datagram ? datagram_client_is_there(relay, link) : !link->client_done))
            return false;
    return true;
}

/* Gives the link a number, or 0 and its end if there is none left. */
static bool open_link(struct relay *relay, struct door door, struct link link, uint8_t *number,
                      struct error *err) {
    bool ok = true, left = door.lasting && client_has_left(relay);
    if (left && !relay->hooks.keeps_state)
        ok = relay_end_conversation(relay, err);
    else if (left)
        drop_links(relay);
    *number = left ? 1 : free_number(relay);
    if (!ok || !*number) {
        drop_link(&link);
        return ok;
    }
    relay->links[*number] = link;
    struct step *step = talk_add(&relay->talk, STEP_OPEN, *number);
    if (!endpoint_matches(&door.endpoint, &executor_target(relay->executor)->listeners[0])) {
        step->to = NEW(struct endpoint);
        *step->to = door.endpoint;
    }
    return play(relay, err);
}

static bool take_datagram(struct relay *relay, struct door door, struct error *err) {
    struct link link = {.open = true, .datagram = true, .fd = door.fd};
    link.peer_len = sizeof link.peer;
    ssize_t got = recvfrom(door.fd, relay->chunk, sizeof relay->chunk, 0,
                           (struct sockaddr *)&link.peer, &link.peer_len);
    uint8_t number = TALK_MAX_CONNECTIONS;
    while (number && !(relay->links[number].open && relay->links[number].fd == door.fd &&
                       memcmp(&relay->links[number].peer, &link.peer, link.peer_len) == 0))
        number--;
    if (got >= 0 && !number && !open_link(relay, door, link, &number, err))
        return false;
    if (got < 0 || !number || relay->outcome != OUTCOME_IDLE)
        return true;
    talk_add_send(&relay->talk, number, view_of(relay->chunk, (size_t)got));
    return play(relay, err);
}

static bool answer_door(struct relay *relay, struct door door, struct error *err) {
    if (door.endpoint.transport == TRANSPORT_UDP)
        return take_datagram(relay, door, err);
    uint8_t number;
    int fd = accept4(door.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return true;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return open_link(relay, door, (struct link){.open = true, .fd = fd}, &number, err);
}

/* The end of a stream does not say whether the client still reads. It is passed on as a shutdown,
 * and written down as a close if the target just hangs up too. */
static bool read_link(struct relay *relay, uint8_t number, struct error *err) {
    struct link *link = &relay->links[number];
    ssize_t got = recv(link->fd, relay->chunk, sizeof relay->chunk, 0);
    if (got < 0 && errno == EAGAIN)
        return true;
    link->client_done = got <= 0;
    if (link->target_done && (got > 0 || number == 1))
        return true;
    if (link->target_done) { /* a server may linger until this */
        talk_add(&relay->talk, STEP_CLOSE, number);
        return play(relay, err);
    }
    if (got > 0) {
        struct view data = view_of(relay->chunk, (size_t)got);
        note_offer(relay, number == 1 ? data : view_of(NULL, 0));
        talk_add_send(&relay->talk, number, data);
        return play(relay, err);
    }
    struct step *step = talk_add(&relay->talk, got ? STEP_RESET : STEP_SHUTDOWN, number);
    link->target_done = got < 0;
    if (!play(relay, err))
        return false;
    VEC_EACH (reply, &step->replies) {
        if (reply->connection != number)
            continue;
        if (reply->kind == REPLY_CLOSED) {
            buf_free(&reply->data);
            VEC_REMOVE(&step->replies, (size_t)(reply - step->replies.items));
            step->kind = STEP_CLOSE;
        }
        break;
    }
    return true;
}

static bool let_time_pass(struct relay *relay, struct error *err) {
    if (!relay->talk.steps.len || clock_now_ms() - relay->active_ms < SILENCE_MS)
        return true;
    if (client_has_left(relay))
        return relay->hooks.keeps_state || relay_end_conversation(relay, err);
    talk_add(&relay->talk, STEP_WAIT, 1)->wait_ms = SILENCE_MS;
    if (!play(relay, err))
        return false;
    struct step *before = last_step(relay) - 1;
    if (before->kind == STEP_WAIT && !before->replies.len) {
        last_step(relay)->wait_ms += before->wait_ms;
        step_free(before);
        VEC_REMOVE(&relay->talk.steps, relay->talk.steps.len - 2);
    }
    return true;
}

/* One event a turn, since each may change the links and doors. The order of events on different
 * sockets is lost by now, so the likeliest is taken: a further connection is made before the
 * request that uses it, and an old connection is left before a new one is made. */
static bool handle_first(struct relay *relay, const struct pollfd *links,
                         const struct pollfd *doors, struct error *err) {
    for (size_t i = 0; i < relay->doors.len; i++)
        if (doors[i].revents && !relay->doors.items[i].lasting)
            return answer_door(relay, relay->doors.items[i], err);
    for (uint8_t number = TALK_MAX_CONNECTIONS; number > 0; number--)
        if (links[number].revents & ~POLLOUT && !relay->links[number].client_done)
            return read_link(relay, number, err);
    for (size_t i = 0; i < relay->doors.len; i++)
        if (doors[i].revents)
            return answer_door(relay, relay->doors.items[i], err);
    return true;
}

bool relay_turn(struct relay *relay, bool *busy, struct error *err) {
    struct pollfd events[COUNT_OF(relay->links) + MAX_DOORS], *next = events;
    for (struct link *link = relay->links; link < relay->links + COUNT_OF(relay->links); link++) {
        flush_link(link);
        short wanted = (short)((link->client_done ? 0 : POLLIN) | (link->unsent.len ? POLLOUT : 0));
        *next++ =
            (struct pollfd){link->open && !link->datagram && wanted ? link->fd : -1, wanted, 0};
    }
    VEC_EACH (door, &relay->doors)
        *next++ = (struct pollfd){door->fd, POLLIN, 0};
    *busy = poll(events, (nfds_t)(next - events), TURN_MS) > 0;
    if (!(*busy ? handle_first(relay, events, events + COUNT_OF(relay->links), err)
                : let_time_pass(relay, err)))
        return false;
    bool over = relay->outcome != OUTCOME_IDLE || relay->talk.steps.len > TALK_MAX_STEPS;
    return !over || relay_end_conversation(relay, err);
}

struct relay *relay_new(struct executor *executor, struct client *client,
                        const struct relay_hooks *hooks, struct error *err) {
    struct relay *relay = NEW(struct relay);
    relay->executor = executor;
    relay->client = client;
    relay->hooks = *hooks;
    const struct target_info *target = executor_target(executor);
    for (size_t i = 0; i < target->listener_count; i++) {
        if (open_doors(relay, &target->listeners[i], true) || i > 0)
            continue;
        int cause = errno;
        struct buf where = {0};
        endpoint_format(&target->listeners[0], &where);
        error_set(err, ERROR_MACHINE, "cannot listen for the client at %s: %s", buf_text(&where),
                  strerror(cause));
        buf_free(&where);
        relay_free(relay);
        return NULL;
    }
    return relay;
}

void relay_free(struct relay *relay) {
    if (!relay)
        return;
    drop_links(relay);
    while (relay->doors.len)
        remove_door(relay, relay->doors.len - 1);
    VEC_FREE(&relay->doors);
    talk_free(&relay->talk);
    free(relay);
}
