/* A server with the password "sesame", and with habits that strain the limits of a run.
 *
 *   -DWORK_MS=N   each message takes N ms of processor time
 *   -DCRASH       "BOOM" crashes it
 *
 * "GET PATH" sends a file. */
#include "one_client.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <x86intrin.h>

#ifndef WORK_MS
#define WORK_MS 0
#endif

enum { CYCLES_PER_MS = 3000000 }; /* roughly; the clocks that libc reads are virtual */

static bool logged_in;

static void begin(void) {
    logged_in = false;
}

static const char *send_file(char *path) {
    static char reply[256];
    char contents[200] = "";
    path[strcspn(path, "\r\n")] = '\0';
    int fd = open(path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return "550 no such file\r\n";
    (void)!read(fd, contents, sizeof contents - 1);
    close(fd);
    snprintf(reply, sizeof reply, "200 %s\r\n", contents);
    return reply;
}

static const char *handle(char *message, size_t len) {
    for (unsigned long long end = __rdtsc() + 1ULL * WORK_MS * CYCLES_PER_MS; __rdtsc() < end;)
        continue;
#ifdef CRASH
    if (strncmp(message, "BOOM", 4) == 0)
        abort();
#endif
    if (strncmp(message, "GET ", 4) == 0)
        return send_file(message + 4);
    if (strncmp(message, "PASS ", 5) == 0) {
        /* By a hash, so that no comparison gives the password away. */
        unsigned hash = 0;
        for (size_t i = 5; i < len; i++)
            hash = hash * 31 + (unsigned char)message[i];
        logged_in = hash == 1388562773u;
    }
    return logged_in ? "200 ok\r\n" : "530 log in first\r\n";
}

int main(void) {
    serve(begin, handle);
}
