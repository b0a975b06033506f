/* A TCP server for one client after another, in which each read is one message. */
#pragma once

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_MESSAGE = 4096 };

/* `handle` gets each message with a NUL after it, and returns the reply. */
static inline void serve(void (*begin)(void), const char *(*handle)(char *message, size_t len)) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(7007), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0)
        exit(1);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        static char message[MAX_MESSAGE + 1];
        begin();
        for (ssize_t len; (len = read(client, message, MAX_MESSAGE)) > 0;) {
            message[len] = '\0';
            const char *reply = handle(message, (size_t)len);
            send(client, reply, strlen(reply), MSG_NOSIGNAL);
        }
    }
}
