/* A server that misbehaves on request. Each excess has an end, far past Backtalk's limits, so that
 * a test that fails does not take the machine along. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BLOCK = 1 << 16, BLOCKS = 1 << 15, CHILDREN = 400 };

static const char steering[] = "\033]0;title\007\033[2J\r\x9b";

static void pour(int fd) {
    static char block[BLOCK];
    memset(block, '\033', sizeof block);
    for (int i = 0; i < BLOCKS && write(fd, block, sizeof block) > 0; i++)
        continue;
}

/* Overwrites words here and there in every shared mapping, most of them near its start. */
static void scribble(unsigned seed) {
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512], *rest; maps && fgets(line, sizeof line, maps);) {
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        for (int i = 0; strncmp(rest, " rw-s", 5) == 0 && i < 64; i++) {
            size_t words = (end - start) / sizeof(int), reach = (size_t)16 << rand_r(&seed) % 20;
            int *word = (int *)start + (size_t)rand_r(&seed) % reach % words; /* NOLINT */
            *word = rand_r(&seed) - RAND_MAX / 2;
        }
    }
    if (maps)
        fclose(maps);
}

static void misbehave(int fd, const char *line) {
    if (strncmp(line, "flood", 5) == 0) {
        pour(STDERR_FILENO);
    } else if (strncmp(line, "babble", 6) == 0) {
        pour(fd);
    } else if (strncmp(line, "fill", 4) == 0) {
        pour(open("filled", O_WRONLY | O_CREAT | O_APPEND, 0600));
    } else if (strncmp(line, "breed", 5) == 0) {
        for (int i = 0; i < CHILDREN; i++)
            if (fork() == 0)
                for (;;)
                    pause();
    } else if (strncmp(line, "scribble", 8) == 0) {
        scribble((unsigned)strtoul(line + 8, NULL, 10));
    } else if (strncmp(line, "steer", 5) == 0) {
        fputs(steering, stderr);
        dprintf(fd, "%s", steering);
        abort();
    }
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, htons(7272), {htonl(INADDR_LOOPBACK)}, {0}};
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8))
        return 1;
    /* Only the misdeed named here is on offer, lest the fuzzer find the others. */
    const char *allowed = getenv("UNRULY");
    for (int fd; allowed && (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) {
        char line[64];
        for (ssize_t len; (len = read(fd, line, sizeof line - 1)) > 0; dprintf(fd, "ok\n")) {
            line[len] = '\0';
            if (strncmp(line, allowed, strlen(allowed)) == 0)
                misbehave(fd, line);
        }
    }
    return 1;
}
