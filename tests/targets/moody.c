/* A server whose bugs each depend on something besides the conversation.
 *
 * It listens on two ports, and serves each client in a thread of its own.
 *   -DFIXED          mends the bug behind BOOM, and -DHALF_FIXED mends it for short lines only
 *   -DNO_PRELOAD     refuses to start under a preloaded library
 *   -DONE_CLIENT     exits when its first client has gone
 *   -DITERATIVE      serves one client at a time
 *   -DFORKING        serves each in a child */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { MAIN_PORT = 7410, ADMIN_PORT = 7411 };

struct client {
    int fd;
    bool admin;
    bool armed;
    pthread_mutex_t own_lock;
};

static int *volatile nothing;
static char *volatile block;
static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;

#define BUG(name)                                                                                  \
    __attribute__((noinline)) static void name(void) {                                             \
        *nothing = __LINE__;                                                                       \
    }

BUG(boom)
BUG(admin_bug)
BUG(switched_bug)
BUG(helped_bug)
BUG(late_bug)
BUG(armed_bug)
BUG(bug_under_preload)
BUG(bug_without_preload)

static bool is(const char *line, const char *word) {
    return strncmp(line, word, strlen(word)) == 0;
}

/* This stands in for a difference between the runtime's model and the kernel. */
static bool is_preloaded(void) {
    return getenv("LD_PRELOAD");
}

static bool boom_is_there(const char *line) {
#if defined FIXED
    return !line;
#elif defined HALF_FIXED
    return strlen(line) > 8;
#else
    return line;
#endif
}

static void *fail_later(void *unused) {
    usleep(900000);
    late_bug();
    return unused;
}

static void misbehave(struct client *client, const char *line) {
    pthread_t thread;
    if (is(line, "BOOM") && boom_is_there(line))
        boom();
    if (is(line, "ADMIN") && client->admin)
        admin_bug();
    if (is(line, "SWITCH") && getenv("MOODY_SWITCH"))
        switched_bug();
    if (is(line, "HELPED") && access("prepared", F_OK) == 0)
        helped_bug();
    if (is(line, "HEAP") && (block = malloc(4)))
        block[strlen(line) > 4 ? 5 : 4] = 1;
    static char *volatile filled;
    if (is(line, "FILL") && !filled && (filled = malloc(64 << 20)))
        memset(filled, 1, 64 << 20);
    if (is(line, "LATE"))
        pthread_create(&thread, NULL, fail_later, NULL);
    client->armed |= is(line, "ARM");
    if (is(line, "FIRE") && (client->armed || is_preloaded()))
        armed_bug();
    if (is(line, "SPLIT") && is_preloaded())
        bug_under_preload();
    if (is(line, "SPLIT") || (is(line, "PLAIN") && !is_preloaded()))
        bug_without_preload();
    if (is(line, "QUIT"))
        exit(line[4] == '!');
    for (int i = 0; i < 2 && is(line, "LOCK"); i++)
        pthread_mutex_lock(line[4] == '!' ? &shared_lock : &client->own_lock);
    for (int i = 0; i < 2 && is(line, "FLOCK"); i++)
        flock(open("lock", O_RDONLY | O_CREAT, 0600), LOCK_EX);
    for (int i = 0; is(line, "RETRY") && (line[5] == '!' || i < 20000); i += i < 20000)
        usleep(5000);
    int ends[2];
    if (is(line, "PIPE") && pipe(ends) == 0)
        while (write(ends[1], line, strlen(line)) > 0)
            continue;
    if (is(line, "PAIR") && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0)
        recv(ends[0], ends, 1, 0);
}

static void *serve(void *argument) {
    struct client *client = argument;
    char line[256];
    dprintf(client->fd, "220 moody\n");
    for (ssize_t len; (len = read(client->fd, line, sizeof line - 1)) > 0;) {
        line[len] = '\0';
        pthread_mutex_lock(&shared_lock);
        pthread_mutex_unlock(&shared_lock);
        misbehave(client, line);
        dprintf(client->fd, "200 ok\n");
    }
    close(client->fd);
    free(client);
    return NULL;
}

static struct pollfd listen_on(int port) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, 8) != 0)
        exit(2);
    return (struct pollfd){fd, POLLIN, 0};
}

static void welcome(int listener, bool admin) {
    struct client *client = malloc(sizeof *client);
    *client =
        (struct client){accept(listener, NULL, NULL), admin, false, PTHREAD_MUTEX_INITIALIZER};
#if defined ONE_CLIENT
    serve(client);
    exit(0);
#elif defined FORKING
    int fd = client->fd;
    if (fork() == 0)
        _exit(serve(client) != NULL);
    close(fd);
    free(client);
#elif defined ITERATIVE
    serve(client);
#else
    pthread_t thread;
    pthread_create(&thread, NULL, serve, client);
    pthread_detach(thread);
#endif
}

int main(void) {
#ifdef NO_PRELOAD
    if (is_preloaded())
        return 2;
#endif
    signal(SIGPIPE, SIG_IGN);
    struct pollfd listeners[2];
    listeners[0] = listen_on(MAIN_PORT);
    listeners[1] = listen_on(ADMIN_PORT);
    while (poll(listeners, 2, -1) > 0)
        for (int i = 0; i < 2; i++)
            if (listeners[i].revents)
                welcome(listeners[i].fd, i == 1);
    return 2;
}
