/* A server with a login, a random token, and bugs behind both.
 *
 * -DFIXED mends the bugs, -DMOVED shifts their lines, and $VAULT_PASSWORD changes the password.
 * -DSHY adds a crash that happens only under a preloaded library. */
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef MOVED
#line 1000
#endif

static int *volatile nothing;

__attribute__((noinline)) static void open_box(const char *box) {
#ifndef FIXED
    if (strchr(box, '!'))
        *nothing = 1;
    if (strchr(box, '?'))
        abort();
#endif
    (void)box, (void)nothing;
}

static bool starts(const char *line, const char *word) {
    return strncmp(line, word, strlen(word)) == 0;
}

static void serve(int fd) {
    const char *chosen = getenv("VAULT_PASSWORD"), *password = chosen ? chosen : "sesame";
    time_t since = time(NULL);
    char token[16] = "", line[256];
    bool in = false;
    dprintf(fd, "220 vault\r\n");
    for (ssize_t len; (len = read(fd, line, sizeof line - 1)) > 0;) {
        line[len] = '\0';
        unsigned number = 0;
        if (starts(line, "PASS ")) {
            in = starts(line + 5, password);
            dprintf(fd, in ? "230 come in\r\n" : "530 no\r\n");
        } else if (in && starts(line, "KEY") && getrandom(&number, sizeof number, 0) > 0) {
            snprintf(token, sizeof token, "%08x", number);
            dprintf(fd, "200 key %s\r\n", token);
        } else if (*token && starts(line, "OPEN ") && starts(line + 5, token)) {
            open_box(line + 5 + strlen(token));
            dprintf(fd, "200 empty\r\n");
        } else if (starts(line, "CHILD ")) {
            if (fork() == 0) {
                open_box(line);
                _exit(0);
            }
            wait(NULL);
            dprintf(fd, "200 done\r\n");
        } else if (starts(line, "LATE ") && time(NULL) - since > 3000) {
            open_box(line);
#ifdef SHY
        } else if (starts(line, "SHY ") && getenv("LD_PRELOAD")) {
            open_box(line);
#endif
        } else {
            dprintf(fd, "500 what\r\n");
        }
    }
    close(fd);
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, htons(7171), {htonl(INADDR_LOOPBACK)}, {0}};
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8))
        return 1;
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;)
        serve(fd);
    return 1;
}
