/* A bug for each mutation strategy, in the protocol of three_bugs.description. */
#include "one_client.h"

#include <stdbool.h>

enum { LOGIN = 1, PUT, LOGOUT, HEADER = 4 };

static bool logged_in, stored, left;

#define BUG(name)                                                                                  \
    __attribute__((noinline)) static void name(void) {                                             \
        static volatile int hit;                                                                   \
        hit++;                                                                                     \
        abort();                                                                                   \
    }

BUG(head_bug)
BUG(content_bug)
BUG(sequence_bug)

static void begin(void) {
    logged_in = stored = left = false;
}

static const char *handle(char *message, size_t len) {
    const unsigned char *head = (unsigned char *)message;
    if (len < HEADER || (size_t)(head[2] << 8 | head[3]) != len - HEADER)
        return "500 bad length\n";
    if (head[0] == PUT && left && stored)
        sequence_bug();
    if (head[0] != LOGIN && !logged_in)
        return "530 log in first\n";
    switch (head[0]) {
    case LOGIN:
        logged_in = true;
        return "230 welcome\n";
    case PUT:
        if (head[1] > 3)
            head_bug();
        if (strncmp(message + HEADER, "../", 3) == 0)
            content_bug();
        stored = true;
        return "250 stored\n";
    case LOGOUT:
        logged_in = false;
        left = true;
        return "221 bye\n";
    default:
        return "500 unknown\n";
    }
}

int main(void) {
    serve(begin, handle);
}
