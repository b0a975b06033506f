/* A server that goes wrong as it starts, in the way that its argument names. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const char *fault = argc > 1 ? argv[1] : "";
    fprintf(stderr, "starting \033[31mup\n");
    if (strcmp(fault, "exits") == 0)
        return 7;
    if (strcmp(fault, "crashes") == 0)
        raise(SIGSEGV);
    if (strcmp(fault, "never-listens") != 0) {
        struct sockaddr_in address = {AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}, {0}};
        int listener = socket(AF_INET, SOCK_STREAM, 0);
        if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1))
            return 1;
        while (strcmp(fault, "never-reads") != 0)
            close(accept(listener, NULL, NULL));
    }
    for (;;)
        sleep(1);
}
