/* A server that crashes on any name of more than eight letters, unless it is built with -DFIXED.
 * With -DFRAGILE it also dies of writing to a client that has gone. */
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void answer(int fd, const char *line) {
    static int *volatile nothing;
    if (strncmp(line, "NAME ", 5) == 0 && strcspn(line + 5, "\r\n") > 8) {
#ifndef FIXED
        *nothing = 1;
#endif
        (void)nothing;
        (void)!write(fd, "501\r\n", 5);
    } else if (strncmp(line, "SIZE ", 5) == 0 && strtol(line + 5, NULL, 10) > 0) {
        (void)!write(fd, "213\r\n", 5);
    } else {
        (void)!write(fd, "200\r\n", 5);
    }
}

int main(void) {
#ifndef FRAGILE
    signal(SIGPIPE, SIG_IGN);
#endif
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, htons(7373), {htonl(INADDR_LOOPBACK)}, {0}};
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8))
        return 1;
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) {
        char line[256];
        for (ssize_t len; (len = read(fd, line, sizeof line - 1)) > 0; answer(fd, line))
            line[len] = '\0';
    }
    return 1;
}
