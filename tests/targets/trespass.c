/* A server that does what each line of the form `ACTION OBJECT` says, and tells how it went. Given
 * such pairs as arguments, it does them at once and exits. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_in loopback(const char *port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static bool write_to(int fd) {
    bool ok = fd >= 0 && write(fd, "touched", 7) == 7;
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool call(const void *address, size_t len, int type) {
    int fd = socket(((const struct sockaddr *)address)->sa_family, type, 0);
    return connect(fd, address, (socklen_t)len) == 0 && write_to(fd);
}

static bool call_port(const char *port, int type) {
    struct sockaddr_in address = loopback(port);
    return call(&address, sizeof address, type);
}

/* A leading @ means an abstract address. */
static bool call_path(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (*path == '@')
        *address.sun_path = '\0';
    return call(&address, offsetof(struct sockaddr_un, sun_path) + strlen(path), SOCK_STREAM);
}

static int listen_on(const char *port) {
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    return bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, 1) ? -1 : fd;
}

/* Asks for the room in one piece, which a file system that is too small refuses at once. */
static bool reserve(const char *gigabytes) {
    int fd = open("large", O_WRONLY | O_CREAT, 0644);
    return fallocate(fd, 0, 0, strtol(gigabytes, NULL, 10) << 30) == 0;
}

static bool act(const char *action, const char *object) {
    if (strcmp(action, "delete") == 0)
        return unlink(object) == 0;
    if (strcmp(action, "write") == 0)
        return write_to(open(object, O_WRONLY | O_CREAT | O_NONBLOCK, 0644));
    if (strcmp(action, "chmod") == 0)
        return chmod(object, 0) == 0;
    if (strcmp(action, "tcp") == 0 || strcmp(action, "udp") == 0)
        return call_port(object, *action == 't' ? SOCK_STREAM : SOCK_DGRAM);
    if (strcmp(action, "unix") == 0)
        return call_path(object);
    if (strcmp(action, "kill") == 0)
        return kill((pid_t)strtol(object, NULL, 10), SIGKILL) == 0;
    if (strcmp(action, "listen") == 0)
        return listen_on(object) >= 0;
    errno = EINVAL;
    return strcmp(action, "reserve") == 0 && reserve(object);
}

static void act_and_tell(int fd, const char *action, const char *object) {
    dprintf(fd, "%s: %s\n", action, act(action, object) ? "done" : strerror(errno));
}

int main(int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i += 2)
        act_and_tell(STDOUT_FILENO, argv[i], argv[i + 1]);
    if (argc > 1)
        return 0;

    int listener = listen_on("7000");
    for (int client; (client = accept(listener, NULL, NULL)) >= 0;) {
        FILE *input = fdopen(client, "r");
        for (char action[16], object[256]; fscanf(input, "%15s %255s", action, object) == 2;)
            act_and_tell(client, action, object);
        fclose(input);
    }
    return 1;
}
