/* A server with a login, a random token, and bugs behind both.
 *
 * -DFIXED mends the bugs, -DMOVED shifts their lines, and $VAULT_PASSWORD changes the password.
 * -DSHY adds a crash that happens only under a preloaded library and one long after its reply, and
 * -DDEAR commands that take much time or memory. */
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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

#ifdef DEAR
static char *volatile taken;

/* As a crash handler may, before it aborts. */
static void check_all_memory(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512], *rest; fgets(line, sizeof line, maps);) {
        uintptr_t at = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        for (; starts(rest, " rw-p 00000000 00:00") && at < end; at += 4096)
            __atomic_fetch_add((volatile char *)at, 0, __ATOMIC_RELAXED);
    }
}

/* A file of /proc tells the real processor time. */
static void toil(unsigned long long ms) {
    for (unsigned long long ns = 0, first = 0; ns - first < ms * 1000000; first = first ?: ns) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
        FILE *times = fopen("/proc/self/schedstat", "r");
        fscanf(times, "%llu", &ns);
        fclose(times);
    }
}

/* Four processes touch the same memory, and stay for a while. */
static void spread(size_t len) {
    taken = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 4; i++) {
        if (fork() == 0) {
            memset(taken, 1, len);
            toil(50);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

static void be_dear(const char *line) {
    if (starts(line, "RESERVE")) {
        sbrk((intptr_t)1 << 40);
        taken = malloc(1 << 30);
    } else if (starts(line, "FILL")) {
        taken = malloc(1 << 30);
        memset(taken, 1, 1 << 30);
    } else if (starts(line, "SHARE")) {
        taken = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        memset(taken, 1, 1 << 30);
    } else if (starts(line, "SPREAD")) {
        spread(10 << 20);
    } else if (starts(line, "TOIL")) {
        toil(1300);
        open_box(line);
    } else if (starts(line, "GRIND")) {
        toil(4500);
    } else if (starts(line, "PANIC")) {
        check_all_memory();
        abort();
    }
}
#endif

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
#ifdef DEAR
        } else if (starts(line, "DEAR ")) {
            be_dear(line + 5);
            dprintf(fd, "200 done\r\n");
#endif
#ifdef SHY
        } else if (starts(line, "SHY ") && getenv("LD_PRELOAD")) {
            open_box(line);
        } else if (starts(line, "LINGER ")) {
            dprintf(fd, "200 done\r\n");
            sleep(30);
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
