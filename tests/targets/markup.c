/* A server whose replies, output and symbols are all markup. PUT after USER crashes it. */
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define MARKUP "</pre></svg>'\"><img src=x onerror=alert(1)><script>alert(2)</script>\033[2J"

#line 1 "<img src=y onerror=alert(3)>.c"
__attribute__((noinline)) static void put(void) {
    fputs(MARKUP "\n", stderr);
    abort();
}

int main(void) {
    struct sockaddr_in address = {AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1))
        return 1;
    signal(SIGPIPE, SIG_IGN);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0;) {
        FILE *input = fdopen(client, "r");
        bool known = false;
        for (char line[64]; fgets(line, sizeof line, input); dprintf(client, MARKUP "\r\n")) {
            if (known && strncmp(line, "PUT", 3) == 0)
                put();
            known |= strncmp(line, "USER", 4) == 0;
        }
        fclose(input);
    }
    return 1;
}
