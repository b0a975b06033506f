/* A probe makes system calls, and says what came of them. It must say the same on the real kernel
 * as under the runtime, whether as the target starts or in a case.
 *
 * usage: PROBE        says it on standard output
 *        PROBE start  runs at once, and tells a client
 *        PROBE case   runs each time that a client writes, and tells it */
#pragma once

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* By number, since libc would often make another call, or none. */
#define SYS(name, ...) syscall(SYS_##name, ##__VA_ARGS__)
#define NOWHERE ((void *)8)

/* The result or the error; or only whether it failed, where the result may differ. */
#define SHOW(call) show(__LINE__, #call, (errno = 0, (long)(call)), true)
#define TRY(call) show(__LINE__, #call, (errno = 0, (long)(call)), false)

static void probe(void);

static char said[1 << 16];
static size_t said_len;

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    said_len += vsnprintf(said + said_len, sizeof said - said_len, format, arguments);
    va_end(arguments);
    said[said_len++] = '\n';
}

static long show(int line, const char *text, long result, bool exact) {
    if (result == -1)
        say("%d: %.60s = %s", line, text, strerrorname_np(errno));
    else if (exact)
        say("%d: %.60s = %ld", line, text, result);
    else
        say("%d: %.60s works", line, text);
    return result;
}

static inline void say_read(int fd) {
    char bytes[64] = "";
    long len = read(fd, bytes, sizeof bytes - 1);
    say("read: %ld %s", len, len < 0 ? strerrorname_np(errno) : bytes);
}

static inline long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(int argc, char **argv) {
    bool at_once = argc < 2 || strcmp(argv[1], "start") == 0;
    if (at_once)
        probe();
    if (argc < 2)
        return write(1, said, said_len) < 0;

    struct sockaddr_in address = {AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1))
        return 1;
    int client = accept(listener, NULL, NULL);
    for (char request[4096]; read(client, request, sizeof request) > 0; said_len = 0) {
        if (!at_once)
            probe();
        if (write(client, said, said_len) < 0)
            break;
    }
    return 0;
}
