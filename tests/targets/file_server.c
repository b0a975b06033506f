/* A server that gives secrets away. WHO is answered with $TOKEN, and GET with the file that it
 * names, which HEX sends in hexadecimal. BUG crashes it once it has said all that, to a client that
 * knew the password. With -DECHO_BUG, so does ECHO with the token. */
#include "one_client.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>

static int *volatile nothing;
static bool logged_in, told_token, sent_file;
static char reply[1024];

static void begin(void) {
    logged_in = told_token = sent_file = false;
}

static const char *send_file(const char *path, bool in_hex) {
    unsigned char contents[256];
    int fd = open(path, O_RDONLY);
    ssize_t len = read(fd, contents, sizeof contents);
    close(fd);
    if (len <= 0)
        return "550\r\n";
    char *end = stpcpy(reply, "200 ");
    for (ssize_t i = 0; i < len; i++)
        end += in_hex ? sprintf(end, "%02x", contents[i]) : sprintf(end, "%c", contents[i]);
    sent_file = true;
    return reply;
}

static const char *handle(char *message, size_t len) {
    (void)len;
    message[strcspn(message, "\r\n")] = '\0';
    if (strncmp(message, "GET ", 4) == 0 || strncmp(message, "HEX ", 4) == 0)
        return send_file(message + 4, *message == 'H');
    if (strcmp(message, "WHO") == 0) {
        told_token = true;
        snprintf(reply, sizeof reply, "200 %s\r\n", getenv("TOKEN"));
        return reply;
    }
    if (strncmp(message, "PASS ", 5) == 0)
        logged_in = strcmp(message + 5, "plum-orchard-31") == 0;
#ifdef ECHO_BUG
    if (strncmp(message, "ECHO ", 5) == 0 && strstr(message, getenv("TOKEN") ?: "\n"))
        *nothing = 1;
#endif
    if (strcmp(message, "BUG") == 0 && logged_in && told_token && sent_file)
        *nothing = 2;
    return logged_in ? "230\r\n" : "530\r\n";
}

int main(void) {
    serve(begin, handle);
}
