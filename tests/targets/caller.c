/* A client with a bug in its second exchange. Usage: caller tcp|udp */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static __attribute__((noinline)) void take_item(const char *reply) {
    if ((unsigned char)reply[0] >= 0x80)
        abort();
}

int main(int argc, char **argv) {
    struct sockaddr_in server = {AF_INET, htons(7200), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, argc > 1 && !strcmp(argv[1], "udp") ? SOCK_DGRAM : SOCK_STREAM, 0);
    char reply[64] = "";
    if (connect(fd, (struct sockaddr *)&server, sizeof server) != 0) {
        perror("caller");
        return 1;
    }
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){5, 0}, sizeof(struct timeval));
    if (dprintf(fd, "HELLO\n") < 0 || read(fd, reply, sizeof reply) < 2 ||
        memcmp(reply, "OK", 2) != 0)
        return 2;
    if (dprintf(fd, "GET\n") < 0 || read(fd, reply, sizeof reply) < 1)
        return 3;
    take_item(reply);
    return 0;
}
