/* A TLS server that answers each line with a block of which it has written only the start. */
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { CARD_BYTES = 24 };

static void serve(SSL *tls) {
    for (char line[256]; SSL_read(tls, line, sizeof line) > 0;) {
        char *card = malloc(CARD_BYTES);
        memcpy(card, "card", 4);
        SSL_write(tls, card, CARD_BYTES);
        free(card);
    }
}

/* Takes a file with the certificate and its key. */
int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(4433), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (argc != 2 || SSL_CTX_use_certificate_chain_file(context, argv[1]) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, argv[1], SSL_FILETYPE_PEM) != 1 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 1))
        return 1;
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        SSL *tls = SSL_new(context);
        SSL_set_fd(tls, client);
        if (SSL_accept(tls) == 1)
            serve(tls);
        SSL_free(tls);
    }
    return 1;
}
