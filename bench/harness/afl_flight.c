/* backtalk_flight() for AFL++: its forkserver starts at the flight that FLIGHT numbers, from 1, and
 * its input replaces that flight. With SAVE set, the flight goes to standard output instead. */
#include <backtalk.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

size_t backtalk_flight(enum backtalk_peer to, void *buf, size_t len, size_t cap) {
    static long count;
    const char *chosen = getenv("FLIGHT");
    (void)to;
    if (!chosen || ++count != strtol(chosen, NULL, 10))
        return len;
    if (getenv("SAVE"))
        return fwrite(buf, 1, len, stdout);
#ifdef __AFL_HAVE_MANUAL_CONTROL
    __AFL_INIT();
#endif
    ssize_t got = read(STDIN_FILENO, buf, cap);
    return got > 0 ? (size_t)got : 0;
}
