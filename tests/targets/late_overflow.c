/* Keeps a name of any length, by the same code, and overflows with it two messages later. */
#include "one_client.h"

static char name[MAX_MESSAGE + 1];
static enum { NEW, NAMED, ADMITTED } stage;

static void begin(void) {
    stage = NEW;
}

static const char *handle(char *message, size_t len) {
    if (stage == NEW && strncmp(message, "NAME ", 5) == 0) {
        memcpy(name, message, len + 1);
        stage = NAMED;
    } else if (stage == NAMED && strncmp(message, "ENTER", 5) == 0) {
        stage = ADMITTED;
    } else if (stage == ADMITTED && strncmp(message, "BADGE", 5) == 0) {
        static char badge[200];
        memcpy(badge, name, strlen(name) + 1);
        stage = NEW;
        return badge[0] ? "ok\r\n" : "";
    }
    return "ok\r\n";
}

int main(void) {
    serve(begin, handle);
}
