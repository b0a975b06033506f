/* A TCP server in which each message names a function of a table, and is answered with "ok". */
#pragma once

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define COMMAND __attribute__((noinline)) static void
#define NAMED(function)                                                                            \
    { #function, function }

/* A table ends with a zeroed row. */
struct named_command {
    const char *name;
    void (*run)(int client);
};

static inline int listen_on_loopback(void) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(7008), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    signal(SIGPIPE, SIG_IGN);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        exit(1);
    return listener;
}

static inline void serve_client(int client, const struct named_command *commands) {
    char message[64];
    dprintf(client, "hello\n");
    for (ssize_t len; (len = read(client, message, sizeof message - 1)) > 0;) {
        message[len] = '\0';
        for (const struct named_command *command = commands; command->name; command++)
            if (strcmp(message, command->name) == 0)
                command->run(client);
        dprintf(client, "ok\n");
    }
    close(client);
}

static inline int serve_commands(int listener, const struct named_command *commands) {
    for (int client; (client = accept(listener, NULL, NULL)) >= 0;)
        serve_client(client, commands);
    return 1;
}

static inline int has_argument(char **argv, const char *word) {
    while (*++argv)
        if (strcmp(*argv, word) == 0)
            return 1;
    return 0;
}
