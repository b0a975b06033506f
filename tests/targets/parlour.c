/* A server with one command for each thing that an executor must get right. It takes several
 * clients, and one command in each read. Usage: parlour PORT [HELPER_PORT] */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CLIENTS = 8, LINE = 256 };

static int helper_port;
static int count;
static volatile int sink;

static struct sockaddr_in address_of(const char *host, int port) {
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {inet_addr(host)}, {0}};
}

static void *fault(void *unused) {
    *(volatile int *)(long)(sink + 8) = 1;
    return unused;
}

static void leave_quietly(int signal) {
    (void)signal;
    _exit(0);
}

/* Passes the line to another server, and its second answer back: the first is its greeting. */
static void relay(int client, const char *host, int port, const char *line) {
    struct sockaddr_in address = address_of(host, port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    char answer[LINE] = "";
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        read(fd, answer, sizeof answer) > 0 && dprintf(fd, "%s", line) > 0)
        dprintf(client, "relayed %.*s", (int)read(fd, answer, sizeof answer), answer);
    else
        dprintf(client, "nobody\n");
    close(fd);
}

static __attribute__((noinline)) void rare(int client) {
    for (int i = 0; i < 3; i++)
        sink += sink % 2 ? dprintf(client, "%s", "") : 0;
    dprintf(client, "rare\n");
}

/* The processor's counter is beyond any executor's control. */
static __attribute__((noinline)) void toss(int client) {
    for (unsigned long long turns = __builtin_ia32_rdtsc() / 64 % 97, i = 0; i < turns; i++)
        if (__builtin_ia32_rdtsc() / 64 % 13 == 0)
            sink = dprintf(client, "%s", "");
}

static int is(const char *line, const char *command) {
    return strncmp(line, command, strlen(command)) == 0;
}

static void misbehave(const char *line) {
    pthread_t thread;
    if (is(line, "CAUGHT"))
        signal(SIGSEGV, leave_quietly);
    if (is(line, "CRASH") || is(line, "CAUGHT") || (is(line, "CHILD") && fork() == 0))
        fault(NULL);
    if (is(line, "CHILD"))
        wait(NULL);
    if (is(line, "THREAD") && pthread_create(&thread, NULL, fault, NULL) == 0)
        pthread_join(thread, NULL);
    while (is(line, "SPIN"))
        sink++;
    for (char *volatile taken; is(line, "HOG") && (taken = malloc(16 << 20));)
        memset(taken, 1, 16 << 20); /* NOLINT(clang-analyzer-unix.Malloc): the point is to leak */
    if (is(line, "EXIT"))
        exit(7);
}

/* Returns whether the client stays. */
static int serve(int client) {
    char line[LINE] = "";
    if (read(client, line, sizeof line - 1) <= 0 || is(line, "BYE"))
        return 0;
    misbehave(line);
    if (is(line, "TOSS"))
        toss(client);
    if (is(line, "COUNT")) {
        dprintf(client, "%d\n", ++count);
    } else if (is(line, "SAVE")) {
        int file = open("saved", O_WRONLY | O_CREAT | O_APPEND, 0600);
        dprintf(client, "%ld\n", write(file, "x", 1) * lseek(file, 0, SEEK_END));
        close(file);
    } else if (is(line, "NAP")) {
        dprintf(client, "%u left\n", sleep(30));
    } else if (is(line, "RARE")) {
        rare(client);
    } else if (is(line, "CALL ")) {
        relay(client, "127.0.0.2", 7002, line + strlen("CALL "));
    } else if (is(line, "ASK ")) {
        relay(client, "127.0.0.1", helper_port, line + strlen("ASK "));
    } else if (!is(line, "HUSH")) {
        dprintf(client, "what?\n");
    }
    return 1;
}

static sigjmp_buf survived;

static void survive(int signal) {
    siglongjmp(survived, signal);
}

/* As a virtual machine does, in code that it has generated. */
static void fault_on_purpose(void) {
    static const unsigned char load_from_null[] = {0x8b, 0x04, 0x25, 0, 0, 0, 0};
    void *code =
        mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, load_from_null, sizeof load_from_null);
    signal(SIGSEGV, survive);
    if (!sigsetjmp(survived, 1))
        ((void (*)(void))code)();
}

int main(int argc, char **argv) {
    if (getenv("PARLOUR_MANAGED"))
        fault_on_purpose();
    struct sockaddr_in address = address_of("127.0.0.1", (int)strtol(argv[1], NULL, 10));
    struct pollfd fds[MAX_CLIENTS + 1] = {{socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0}};
    helper_port = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    signal(SIGPIPE, SIG_IGN);
    setsockopt(fds[0].fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fds[0].fd, (struct sockaddr *)&address, sizeof address) || listen(fds[0].fd, 8))
        return 1;
    for (nfds_t used = 1; poll(fds, used, -1) > 0;) {
        for (nfds_t i = used - 1; i > 0; i--) {
            if (fds[i].revents && !serve(fds[i].fd)) {
                close(fds[i].fd);
                fds[i] = fds[--used];
            }
        }
        if (fds[0].revents && used <= MAX_CLIENTS) {
            fds[used] = (struct pollfd){accept(fds[0].fd, NULL, NULL), POLLIN, 0};
            dprintf(fds[used++].fd, "hello\n");
        }
    }
    return 1;
}
