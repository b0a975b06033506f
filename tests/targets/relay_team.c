/* A server whose processes must cooperate: one accepts, and passes each connection to another that
 * was started before. Only the second has the bug. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct parcel {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *wrap(struct parcel *parcel) {
    *parcel = (struct parcel){.part = {&parcel->byte, 1}};
    parcel->message = (struct msghdr){.msg_iov = &parcel->part,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->control,
                                      .msg_controllen = sizeof parcel->control};
    struct cmsghdr *header = (struct cmsghdr *)parcel->control;
    *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    return header;
}

static __attribute__((noinline)) void answer(int client, const char *line) {
    if ((unsigned char)line[0] >= 0x80)
        abort();
    dprintf(client, "%s\n", line[0] == 'A' ? "first" : line[0] < 'a' ? "upper" : "lower");
}

static void work(int line) {
    struct parcel parcel;
    for (struct cmsghdr *header; header = wrap(&parcel), recvmsg(line, &parcel.message, 0) > 0;) {
        int client;
        memcpy(&client, CMSG_DATA(header), sizeof client);
        dprintf(client, "ready\n");
        for (char text[64]; read(client, text, sizeof text) > 0;)
            answer(client, text);
        close(client);
    }
}

int main(void) {
    int line[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, line) != 0)
        return 1;
    if (fork() == 0) {
        work(line[1]);
        return 0;
    }
    struct sockaddr_in address = {AF_INET, htons(7100), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 8))
        return 1;
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        struct parcel parcel;
        memcpy(CMSG_DATA(wrap(&parcel)), &client, sizeof client);
        sendmsg(line[0], &parcel.message, 0);
    }
    return 1;
}
