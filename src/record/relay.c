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
    MAX_LISTENERS = 128,
    MAX_UNSENT = 64 << 20,
    MAX_READ = 64 << 10,
};

/* A socket of ours at a place where the target listens, or has said that it does. */
struct relay_listener {
    int fd;
    struct endpoint endpoint;
    bool lasting; /* beyond this conversation */
};

/* One of the conversation's connections. A datagram connection borrows its listener's socket. */
struct relay_connection {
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
    VEC(struct relay_listener) listeners;
    struct relay_connection connections[TALK_MAX_CONNECTIONS + 1];
    struct talk talk;
    enum outcome outcome;
    uint16_t client_port; /* a port at which the client waits for the target, or 0 */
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

static bool add_listener(struct relay *relay, int fd, const struct endpoint *endpoint,
                         bool lasting) {
    if (fd >= 0)
        VEC_PUSH(&relay->listeners, (struct relay_listener){fd, *endpoint, lasting});
    return fd >= 0;
}

/* IPv6 may be missing. */
static bool listen_on_loopback(struct relay *relay, const struct endpoint *at, bool lasting) {
    if (at->transport == TRANSPORT_UNIX)
        return add_listener(relay, client_listen_at(relay->client, at->path), at, lasting);
    int type = at->transport == TRANSPORT_UDP ? SOCK_DGRAM : SOCK_STREAM;
    if (!add_listener(relay, bind_loopback(relay, AF_INET, type, at->port), at, lasting))
        return false;
    add_listener(relay, bind_loopback(relay, AF_INET6, type, at->port), at, lasting);
    return true;
}

static void remove_listener(struct relay *relay, size_t index) {
    close(relay->listeners.items[index].fd);
    VEC_REMOVE(&relay->listeners, index);
}

static size_t lasting_listeners(const struct relay *relay) {
    size_t count = 0;
    VEC_EACH (listener, &relay->listeners)
        count += listener->lasting;
    return count;
}

static void listen_at_mentioned_ports(struct relay *relay, struct view reply) {
    struct mentions mentions = mentions_in(reply);
    for (size_t i = 0; i < mentions.count; i++) {
        while (relay->listeners.len + 2 > MAX_LISTENERS)
            remove_listener(relay, lasting_listeners(relay));
        listen_on_loopback(relay, &(struct endpoint){TRANSPORT_TCP, mentions.ports[i], ""}, false);
    }
}

static void note_client_port(struct relay *relay, struct view message) {
    struct mentions mentions = mentions_in(message);
    for (size_t i = mentions.count; i-- > 0;) {
        bool ours = false;
        VEC_EACH (listener, &relay->listeners)
            ours |= listener->endpoint.port == mentions.ports[i];
        if (!ours && port_is_taken(relay, AF_INET, SOCK_STREAM, mentions.ports[i]))
            relay->client_port = mentions.ports[i];
    }
}

static void drop_connection(struct relay_connection *connection) {
    if (connection->open && !connection->datagram)
        close(connection->fd);
    buf_free(&connection->unsent);
    *connection = (struct relay_connection){0};
}

static void flush_connection(struct relay_connection *connection) {
    if (!connection->open || connection->datagram)
        return;
    ssize_t sent =
        send(connection->fd, connection->unsent.data, connection->unsent.len, MSG_NOSIGNAL);
    if (sent >= 0 || errno != EAGAIN)
        buf_splice(&connection->unsent, 0, sent < 0 ? connection->unsent.len : (size_t)sent, 0);
    if (!connection->unsent.len && connection->target_done)
        shutdown(connection->fd, SHUT_WR);
    if (!connection->unsent.len && connection->target_done && connection->client_done)
        drop_connection(connection);
}

static void drop_connections(struct relay *relay) {
    for (size_t i = 0; i < COUNT_OF(relay->connections); i++) {
        flush_connection(&relay->connections[i]);
        drop_connection(&relay->connections[i]);
    }
}

static void pass_on(struct relay *relay, const struct reply *reply) {
    struct relay_connection *connection = &relay->connections[reply->connection];
    if (!connection->open)
        return;
    if (reply->connection == 1)
        listen_at_mentioned_ports(relay, buf_view(&reply->data));
    if (reply->kind == REPLY_CLOSED)
        connection->target_done = true;
    else if (connection->datagram)
        sendto(connection->fd, reply->data.data, reply->data.len, 0,
               (struct sockaddr *)&connection->peer, connection->peer_len);
    else if (connection->unsent.len < MAX_UNSENT)
        buf_add(&connection->unsent, buf_view(&reply->data));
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
        if (!relay->connections[number].open)
            return number;
    return 0;
}

static void pass_on_replies(struct relay *relay) {
    VEC_EACH (reply, &last_step(relay)->replies)
        pass_on(relay, reply);
}

/* If the target has opened a connection to the client, as in active FTP, opens the same to the real
 * client. The only way to find out is to try an accept step. */
static bool forward_call_out(struct relay *relay, struct error *err) {
    uint8_t number = free_number(relay);
    bool called;
    if (!relay->client_port || !number || relay->outcome != OUTCOME_IDLE)
        return true;
    talk_add(&relay->talk, STEP_ACCEPT, number);
    if (!run_step(relay, &called, err))
        return false;
    if (called) {
        struct sockaddr_storage address;
        socklen_t len = loopback(AF_INET, relay->client_port, &address);
        int fd = client_socket(relay->client, AF_INET, SOCK_STREAM);
        (void)!connect(fd, (struct sockaddr *)&address, len); /* reading shows a failure */
        relay->connections[number] = (struct relay_connection){.open = fd >= 0, .fd = fd};
        relay->client_port = 0;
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
    return last_step(relay)->kind != STEP_SEND || forward_call_out(relay, err);
}

bool relay_end_conversation(struct relay *relay, struct error *err) {
    if (!relay->talk.steps.len)
        return true;
    drop_connections(relay);
    while (relay->listeners.len > lasting_listeners(relay))
        remove_listener(relay, relay->listeners.len - 1);
    while (relay->talk.steps.len > TALK_MAX_STEPS + 1)
        take_back_step(relay);
    bool ok = relay->hooks.take(relay->hooks.context, &relay->talk, relay->outcome, err) &&
              executor_reset(relay->executor, err);
    talk_free(&relay->talk);
    relay->outcome = OUTCOME_IDLE;
    relay->client_port = 0;
    return ok;
}

/* UDP has no hang-up, so a client counts as there while its port is taken. */
static bool datagram_client_is_there(struct relay *relay,
                                     const struct relay_connection *connection) {
    const struct sockaddr_in *peer =
        (const void *)&connection->peer; /* the port lies alike in both */
    return port_is_taken(relay, connection->peer.ss_family, SOCK_DGRAM, ntohs(peer->sin_port));
}

static bool client_has_left(struct relay *relay) {
    for (struct relay_connection *connection = relay->connections;
         connection < relay->connections + COUNT_OF(relay->connections); connection++)
        if (connection->open && (connection->datagram ? datagram_client_is_there(relay, connection)
                                                      : !connection->client_done))
            return false;
    return true;
}

/* Gives the connection a number. If none is free, *number is 0 and the connection is closed. */
static bool open_connection(struct relay *relay, struct relay_listener listener,
                            struct relay_connection connection, uint8_t *number,
                            struct error *err) {
    bool ok = true, left = listener.lasting && client_has_left(relay);
    if (left && !relay->hooks.keeps_state)
        ok = relay_end_conversation(relay, err);
    else if (left)
        drop_connections(relay);
    *number = left ? 1 : free_number(relay);
    if (!ok || !*number) {
        drop_connection(&connection);
        return ok;
    }
    relay->connections[*number] = connection;
    struct step *step = talk_add(&relay->talk, STEP_OPEN, *number);
    if (!endpoint_matches(&listener.endpoint, &executor_target(relay->executor)->listeners[0])) {
        step->to = NEW(struct endpoint);
        *step->to = listener.endpoint;
    }
    return play(relay, err);
}

static bool take_datagram(struct relay *relay, struct relay_listener listener, struct error *err) {
    struct relay_connection connection = {.open = true, .datagram = true, .fd = listener.fd};
    connection.peer_len = sizeof connection.peer;
    ssize_t got = recvfrom(listener.fd, relay->chunk, sizeof relay->chunk, 0,
                           (struct sockaddr *)&connection.peer, &connection.peer_len);
    uint8_t number = TALK_MAX_CONNECTIONS;
    while (number &&
           !(relay->connections[number].open && relay->connections[number].fd == listener.fd &&
             memcmp(&relay->connections[number].peer, &connection.peer, connection.peer_len) == 0))
        number--;
    if (got >= 0 && !number && !open_connection(relay, listener, connection, &number, err))
        return false;
    if (got < 0 || !number || relay->outcome != OUTCOME_IDLE)
        return true;
    talk_add_send(&relay->talk, number, view_of(relay->chunk, (size_t)got));
    return play(relay, err);
}

static bool accept_client(struct relay *relay, struct relay_listener listener, struct error *err) {
    if (listener.endpoint.transport == TRANSPORT_UDP)
        return take_datagram(relay, listener, err);
    uint8_t number;
    int fd = accept4(listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return true;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return open_connection(relay, listener, (struct relay_connection){.open = true, .fd = fd},
                           &number, err);
}

/* The end of a stream does not say whether the client still reads. It is passed on as a shutdown,
 * and written down as a close if the target just hangs up too. */
static bool read_connection(struct relay *relay, uint8_t number, struct error *err) {
    struct relay_connection *connection = &relay->connections[number];
    ssize_t got = recv(connection->fd, relay->chunk, sizeof relay->chunk, 0);
    if (got < 0 && errno == EAGAIN)
        return true;
    connection->client_done = got <= 0;
    if (connection->target_done && (got > 0 || number == 1))
        return true;
    if (connection->target_done) { /* a server may linger until this */
        talk_add(&relay->talk, STEP_CLOSE, number);
        return play(relay, err);
    }
    if (got > 0) {
        struct view data = view_of(relay->chunk, (size_t)got);
        note_client_port(relay, number == 1 ? data : view_of(NULL, 0));
        talk_add_send(&relay->talk, number, data);
        return play(relay, err);
    }
    struct step *step = talk_add(&relay->talk, got ? STEP_RESET : STEP_SHUTDOWN, number);
    connection->target_done = got < 0;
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

/* One event a turn, since each may change the connections and listeners. The order of events on
 * different sockets is lost by now, so the likeliest is taken: a further connection is made before
 * the request that uses it, and an old connection is left before a new one is made. */
static bool handle_first(struct relay *relay, const struct pollfd *connections,
                         const struct pollfd *listeners, struct error *err) {
    for (size_t i = 0; i < relay->listeners.len; i++)
        if (listeners[i].revents && !relay->listeners.items[i].lasting)
            return accept_client(relay, relay->listeners.items[i], err);
    for (uint8_t number = TALK_MAX_CONNECTIONS; number > 0; number--)
        if (connections[number].revents & ~POLLOUT && !relay->connections[number].client_done)
            return read_connection(relay, number, err);
    for (size_t i = 0; i < relay->listeners.len; i++)
        if (listeners[i].revents)
            return accept_client(relay, relay->listeners.items[i], err);
    return true;
}

bool relay_turn(struct relay *relay, bool *busy, struct error *err) {
    struct pollfd events[COUNT_OF(relay->connections) + MAX_LISTENERS], *next = events;
    for (struct relay_connection *connection = relay->connections;
         connection < relay->connections + COUNT_OF(relay->connections); connection++) {
        flush_connection(connection);
        short wanted = (short)((connection->client_done ? 0 : POLLIN) |
                               (connection->unsent.len ? POLLOUT : 0));
        *next++ = (struct pollfd){
            connection->open && !connection->datagram && wanted ? connection->fd : -1, wanted, 0};
    }
    VEC_EACH (listener, &relay->listeners)
        *next++ = (struct pollfd){listener->fd, POLLIN, 0};
    *busy = poll(events, (nfds_t)(next - events), TURN_MS) > 0;
    if (!(*busy ? handle_first(relay, events, events + COUNT_OF(relay->connections), err)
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
        if (listen_on_loopback(relay, &target->listeners[i], true) || i > 0)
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
    drop_connections(relay);
    while (relay->listeners.len)
        remove_listener(relay, relay->listeners.len - 1);
    VEC_FREE(&relay->listeners);
    talk_free(&relay->talk);
    free(relay);
}
