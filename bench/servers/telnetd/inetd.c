/* Linked into telnetd, to do inetd's work: main() runs in a child for each connection, with the
 * socket as its standard input and output. */
#include <arpa/inet.h>
#include <err.h>
#include <signal.h>
#include <unistd.h>

enum { PORT = 2323 };

__attribute__((constructor)) static void accept_connections(void) {
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(PORT),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0)
        err(1, "cannot listen on port %d", PORT);

    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        int connection = accept(listener, NULL, NULL);
        if (connection < 0)
            continue;
        if (fork() == 0) {
            signal(SIGCHLD, SIG_DFL);
            dup2(connection, STDIN_FILENO);
            dup2(connection, STDOUT_FILENO);
            close(connection);
            close(listener);
            return;
        }
        close(connection);
    }
}
