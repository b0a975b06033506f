/* Passes each datagram on to an upstream server, and parses the answer. Seeds can run every edge of
 * the parser, and still it has two bugs. Each length is big-endian, and counts what follows it.
 *
 *   answer: length(2), 'V', record length(2), key(40), value length(2), value
 *       or: length(2), 'N', any number of: label length(1), label */
#include "guarded.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { MAX_ANSWER = 2048, MAX_NAME = 600, KEY_BYTES = 40 };

static uint8_t *value, *name;

static size_t length_at(const uint8_t *at) {
    return (size_t)at[0] << 8 | at[1];
}

/* The two lengths are checked against each other, and not against the answer. */
__attribute__((noinline)) static const char *pairs_bug(const uint8_t *record) {
    size_t value_len = length_at(record + 2 + KEY_BYTES);
    volatile bool agree = length_at(record) == KEY_BYTES + 2 + value_len;
    memset(value, 0, value_len * agree);
    return "value";
}

/* There is room for most of the bytes to be escaped. */
__attribute__((noinline)) static const char *labels_bug(const uint8_t *at, size_t len) {
    static const uint8_t is_escaped[256] = {[0] = 1, ['.'] = 1, ['\\'] = 1, [0x80 ... 0xff] = 1};
    const uint8_t *end = at + len;
    uint8_t *out = name;
    if (len > MAX_NAME)
        return "too long";
    while (at < end) {
        size_t left = *at++;
        if (left - 1 >= 7 || left > (size_t)(end - at))
            return "malformed";
        for (*out++ = '.'; left > 0; left--, *out++ = *at++) {
            *out = '\\';
            out += is_escaped[*at];
        }
    }
    return "name";
}

static const char *parse(const uint8_t *answer, size_t len) {
    if (length_at(answer) + 2 != len || len < 3)
        return "malformed";
    return answer[2] == 'V' ? pairs_bug(answer + 3) : labels_bug(answer + 3, len - 3);
}

int main(int argc, char **argv) {
    (void)argc;
    struct sockaddr_in own = {
        .sin_family = AF_INET, .sin_port = htons(7007), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in upstream = own, client;
    upstream.sin_port = htons(7008);
    value = guarded(MAX_ANSWER, has_bug(argv, "pairs_bug"));
    name = guarded(MAX_NAME * 8 / 5, has_bug(argv, "labels_bug"));
    struct pollfd fds[] = {{socket(AF_INET, SOCK_DGRAM, 0), POLLIN},
                           {socket(AF_INET, SOCK_DGRAM, 0), POLLIN}};
    if (bind(fds[0].fd, (struct sockaddr *)&own, sizeof own) != 0)
        return 1;
    while (poll(fds, 2, -1) > 0) {
        uint8_t data[MAX_ANSWER] = {0};
        socklen_t size = sizeof client;
        if (fds[0].revents) {
            ssize_t len = recvfrom(fds[0].fd, data, sizeof data, 0, (void *)&client, &size);
            sendto(fds[1].fd, data, (size_t)len, 0, (void *)&upstream, sizeof upstream);
        } else {
            const char *verdict = parse(data, (size_t)recv(fds[1].fd, data, sizeof data, 0));
            sendto(fds[0].fd, verdict, strlen(verdict), 0, (void *)&client, size);
        }
    }
}
