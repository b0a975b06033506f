/* A server for a small binary protocol, with one planted bug. docs/describing.md describes it.
 *
 *     frame = "PK", operation (1), length of the payload (2), payload, CRC-32 of all before it (4)
 *
 * Numbers are big-endian. HELLO is answered with a random challenge. The payload of STORE is the
 * CRC-32 of that challenge and the password, and then a label. */
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zlib.h>

enum { HELLO = 0x01, STORE = 0x02, CHALLENGE = 0x81, STORED = 0x82, REFUSED = 0xff };
enum { HEADER = 5, CRC = 4, MAX_PAYLOAD = 1024, CHALLENGE_BYTES = 8, LABEL_BYTES = 32 };

static const char password[] = "sesame";

struct session {
    int socket;
    bool greeted;
    uint8_t challenge[CHALLENGE_BYTES];
    uint8_t *label;
};

static uint32_t load32(const uint8_t *at) {
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static void answer(const struct session *session, uint8_t operation, const void *payload,
                   size_t len) {
    uint8_t frame[HEADER + MAX_PAYLOAD + CRC] = {'P', 'K', operation, (uint8_t)(len >> 8),
                                                 (uint8_t)len};
    memcpy(frame + HEADER, payload, len);
    uint32_t sum = htonl((uint32_t)crc32_z(0, frame, HEADER + len));
    memcpy(frame + HEADER + len, &sum, CRC);
    send(session->socket, frame, HEADER + len + CRC, MSG_NOSIGNAL);
}

static void refuse(const struct session *session, const char *reason) {
    answer(session, REFUSED, reason, strlen(reason));
}

static void store(struct session *session, const uint8_t *payload, size_t len) {
    uLong proof = crc32_z(0, session->challenge, CHALLENGE_BYTES);
    proof = crc32_z(proof, (const uint8_t *)password, strlen(password));
    if (!session->greeted || len < CRC || load32(payload) != proof) {
        refuse(session, "wrong proof");
        return;
    }
    memcpy(session->label, payload + CRC, len - CRC); /* the bug: it may not fit */
    answer(session, STORED, "", 0);
}

static bool serve_frame(struct session *session) {
    uint8_t frame[HEADER + MAX_PAYLOAD + CRC];
    if (recv(session->socket, frame, HEADER, MSG_WAITALL) != HEADER || memcmp(frame, "PK", 2) != 0)
        return false;
    size_t len = (size_t)frame[3] << 8 | frame[4];
    if (len > MAX_PAYLOAD ||
        recv(session->socket, frame + HEADER, len + CRC, MSG_WAITALL) != (ssize_t)(len + CRC))
        return false;

    if (load32(frame + HEADER + len) != crc32_z(0, frame, HEADER + len)) {
        refuse(session, "wrong checksum");
    } else if (frame[2] == HELLO) {
        session->greeted = getrandom(session->challenge, CHALLENGE_BYTES, 0) == CHALLENGE_BYTES;
        answer(session, CHALLENGE, session->challenge, CHALLENGE_BYTES);
    } else if (frame[2] == STORE) {
        store(session, frame + HEADER, len);
    } else {
        refuse(session, "unknown operation");
    }
    return true;
}

int main(void) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(7070), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0) {
        perror("cannot listen on port 7070");
        return 1;
    }
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        struct session session = {.socket = client, .label = malloc(LABEL_BYTES)};
        while (session.label && serve_frame(&session))
            continue;
        free(session.label);
    }
    return 1;
}
