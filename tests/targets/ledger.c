/* A small binary protocol with a length, a CRC and a token. In both directions a frame is
 *
 *     "LG"  type  length (2, big-endian)  payload  CRC-32 of all that (4, little-endian)
 *
 * A bad frame ends the connection. Build with -lz. */
#include <netinet/in.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>
#include <zlib.h>

#ifndef TOKEN
#define TOKEN 8
#endif

enum { PORT = 7300, HEAD = 5, CRC = 4, MAX_PAYLOAD = 200 };
enum { HELLO = 0x10, PUT = 0x21, GET = 0x22, PING = 0x05, BYE = 0x3f };
enum { WELCOME = 0x80, DONE = 0x81, VALUE = 0x82, REFUSED = 0xee };

struct session {
    int fd;
    int greeted;
    uint8_t token[TOKEN];
    uint8_t value[MAX_PAYLOAD];
    size_t value_len;
};

static void answer(const struct session *session, uint8_t type, const void *payload, size_t len) {
    uint8_t frame[HEAD + MAX_PAYLOAD + CRC] = {'L', 'G', type, 0, (uint8_t)len};
    memcpy(frame + HEAD, payload, len);
    uint32_t crc = (uint32_t)crc32(0, frame, (unsigned)(HEAD + len));
    memcpy(frame + HEAD + len, &crc, CRC);
    send(session->fd, frame, HEAD + len + CRC, MSG_NOSIGNAL);
}

static void handle(struct session *session, uint8_t type, const uint8_t *payload, size_t len) {
    int known = session->greeted && len >= TOKEN && memcmp(payload, session->token, TOKEN) == 0;
    if (type == HELLO) {
        session->greeted = getrandom(session->token, TOKEN, 0) == TOKEN;
        answer(session, WELCOME, session->token, TOKEN);
    } else if (type == PUT && known && len > TOKEN && payload[TOKEN] == len - TOKEN - 1) {
        session->value_len = payload[TOKEN];
        memcpy(session->value, payload + TOKEN + 1, session->value_len);
        answer(session, DONE, "", 0);
    } else if (type == GET && known && session->value_len) {
        answer(session, VALUE, session->value, session->value_len);
    } else if (type == PING || (type == BYE && known)) {
        answer(session, DONE, "", 0);
    } else {
        answer(session, REFUSED, "", 0);
    }
}

static void serve(int fd) {
    struct session session = {.fd = fd};
    uint8_t frame[HEAD + MAX_PAYLOAD + CRC] = {0};
    while (frame[2] != BYE && recv(fd, frame, HEAD, MSG_WAITALL) == HEAD) {
        size_t len = (size_t)frame[3] << 8 | frame[4];
        if (memcmp(frame, "LG", 2) != 0 || len > MAX_PAYLOAD ||
            recv(fd, frame + HEAD, len + CRC, MSG_WAITALL) != (ssize_t)(len + CRC))
            return;
        uint32_t crc = (uint32_t)crc32(0, frame, (unsigned)(HEAD + len));
        if (memcmp(&crc, frame + HEAD + len, CRC) != 0)
            return;
        handle(&session, frame[2], frame + HEAD, len);
    }
}

int main(void) {
    struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0)
        return 1;
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd))
        serve(fd);
    return 1;
}
