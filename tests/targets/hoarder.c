/* A server for several clients that spends too much on three things, unless MENDED is defined: a
 * length that a stranger announces, replies that are not read, and a long list of tags.
 *
 * A message is a letter, a length in four bytes, and a body. */
#include <netinet/in.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef MENDED
static const bool is_mended = true;
#else
static const bool is_mended = false;
#endif

enum {
    MAX_CLIENTS = 8,
    HEADER_BYTES = 5,
    TAG_BYTES = 32,
    MAX_STRANGERS_BODY = 1024,
    MAX_BODY = 256 << 20,
    MAX_QUEUED = 5000,
    TABLE_BYTES = 80 << 20,
};

struct reply {
    struct reply *next;
    char text[1000];
};

static struct client {
    int socket; /* 0 for a free slot */
    bool has_logged_in;
    unsigned char header[HEADER_BYTES];
    char *body;
    size_t received, body_len;
    struct reply *first, *last;
    size_t queued;
} clients[MAX_CLIENTS];

/* Kept by design. */
static struct reply *notes;
static void *volatile table, *volatile scratch;

static void drop_first_reply(struct client *client) {
    struct reply *reply = client->first;
    client->first = reply->next;
    client->queued--;
    free(reply);
}

static void drop_client(struct client *client) {
    while (client->first)
        drop_first_reply(client);
    free(client->body);
    close(client->socket);
    *client = (struct client){0};
}

static void flush(struct client *client) {
    while (client->first && send(client->socket, client->first->text, strlen(client->first->text),
                                 MSG_NOSIGNAL | MSG_DONTWAIT) > 0)
        drop_first_reply(client);
}

static void answer(struct client *client, const char *text) {
    if (is_mended && client->queued == MAX_QUEUED)
        return;
    struct reply *reply = calloc(1, sizeof *reply);
    memcpy(reply->text, text, strlen(text));
    *(client->first ? &client->last->next : &client->first) = reply;
    client->last = reply;
    client->queued++;
    flush(client);
}

__attribute__((noinline)) static size_t count_alike(const volatile char *tags, size_t len) {
    size_t alike = 0;
    for (size_t at = 0; at < len; at += TAG_BYTES)
        for (size_t other = 0; other < (is_mended ? 1 : at); other += TAG_BYTES)
            if (tags[at] == tags[other])
                alike++;
    return alike;
}

static const char *handle(struct client *client) {
    if (client->header[0] == 'L') {
        table = table ?: malloc(TABLE_BYTES);
        client->has_logged_in = client->body_len == 6 && memcmp(client->body, "sesame", 6) == 0;
        return client->has_logged_in ? "230 welcome\n" : "530 wrong\n";
    }
    if (client->header[0] == 'S') {
        free(scratch);
        scratch = malloc(TABLE_BYTES);
    }
    if (!client->has_logged_in)
        return "530 log in\n";
    if (client->header[0] == 'T')
        return count_alike(client->body, client->body_len) ? "200 some alike\n" : "200 tagged\n";
    if (client->header[0] == 'N') {
        struct reply *note = calloc(1, sizeof *note);
        note->next = notes;
        notes = note;
    }
    return "200 done\n";
}

__attribute__((noinline)) static bool begin_body(struct client *client) {
    uint32_t len;
    memcpy(&len, client->header + 1, sizeof len);
    client->body_len = ntohl(len);
    if (client->body_len > (is_mended && !client->has_logged_in ? MAX_STRANGERS_BODY : MAX_BODY))
        return false;
    client->body = malloc(client->body_len + 1);
    return client->body;
}

/* False if the client is to be dropped. */
static bool receive(struct client *client) {
    size_t had = client->received;
    ssize_t len = had < HEADER_BYTES
                      ? read(client->socket, client->header + had, HEADER_BYTES - had)
                      : read(client->socket, client->body + had - HEADER_BYTES,
                             HEADER_BYTES + client->body_len - had);
    if (len <= 0)
        return false;
    client->received += (size_t)len;
    if (client->received == HEADER_BYTES && !begin_body(client))
        return false;
    if (client->body && client->received == HEADER_BYTES + client->body_len) {
        answer(client, handle(client));
        free(client->body);
        client->body = NULL;
        client->received = 0;
    }
    return true;
}

static void admit(int socket) {
    for (struct client *client = clients; client < clients + MAX_CLIENTS; client++) {
        if (!client->socket) {
            client->socket = socket;
            return;
        }
    }
    close(socket);
}

int main(void) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(7007), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, MAX_CLIENTS) != 0)
        return 1;
    for (;;) {
        struct pollfd polled[MAX_CLIENTS + 1] = {[MAX_CLIENTS] = {listener, POLLIN}};
        for (size_t i = 0; i < MAX_CLIENTS; i++)
            polled[i] = (struct pollfd){clients[i].socket ?: -1,
                                        clients[i].first ? POLLIN | POLLOUT : POLLIN};
        poll(polled, MAX_CLIENTS + 1, -1);
        for (size_t i = 0; i < MAX_CLIENTS; i++) {
            if (polled[i].revents & POLLOUT)
                flush(&clients[i]);
            if (polled[i].revents & ~POLLOUT && !receive(&clients[i]))
                drop_client(&clients[i]);
        }
        int socket = polled[MAX_CLIENTS].revents ? accept(listener, NULL, NULL) : -1;
        if (socket > 0)
            admit(socket);
    }
}
