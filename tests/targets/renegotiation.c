/* A TLS 1.2 echo server on libssl, with a planted bug after CVE-2015-0291: it crashes when a
 * renegotiated ClientHello lists signature algorithms, and none of them is known.
 * Arguments: CERTIFICATE KEY. */
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static int handshakes_done;

static void count_handshakes(const SSL *ssl, int where, int result) {
    (void)ssl;
    (void)result;
    handshakes_done += (where & SSL_CB_HANDSHAKE_DONE) != 0;
}

static const char *name_of(unsigned algorithm) {
    unsigned hash = algorithm >> 8, signature = algorithm & 0xff;
    if (hash >= 1 && hash <= 6 && signature >= 1 && signature <= 3)
        return "classic";
    return hash == 8 && signature >= 4 && signature <= 11 ? "modern" : NULL;
}

static int choose_algorithm(SSL *ssl, int *alert, void *chosen) {
    const unsigned char *list;
    size_t len;
    (void)alert;
    if (!handshakes_done ||
        !SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_signature_algorithms, &list, &len) || len < 4 ||
        len % 2 || (size_t)(list[0] << 8 | list[1]) != len - 2)
        return SSL_CLIENT_HELLO_SUCCESS;
    const char *volatile name = NULL;
    for (size_t i = 2; i < len && !name; i += 2)
        name = name_of((unsigned)list[i] << 8 | list[i + 1]);
    *(char *)chosen = name[0]; /* NOLINT(clang-analyzer-core.NullDereference): the bug */
    return SSL_CLIENT_HELLO_SUCCESS;
}

int main(int argc, char **argv) {
    static char chosen;
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (argc != 3 || !context || SSL_CTX_use_certificate_chain_file(context, argv[1]) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, argv[2], SSL_FILETYPE_PEM) != 1)
        return 2;
    SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_ALLOW_CLIENT_RENEGOTIATION);
    SSL_CTX_set_dh_auto(context, 1);
    SSL_CTX_set_info_callback(context, count_handshakes);
    SSL_CTX_set_client_hello_cb(context, choose_algorithm, &chosen);
    signal(SIGPIPE, SIG_IGN);

    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(7443), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0)
        return 1;
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        SSL *ssl = SSL_new(context);
        char data[256];
        handshakes_done = 0;
        SSL_set_fd(ssl, client);
        SSL_set_accept_state(ssl);
        for (int len; (len = SSL_read(ssl, data, sizeof data)) > 0;)
            SSL_write(ssl, data, len);
        SSL_shutdown(ssl);
        SSL_free(ssl);
    }
    return 1;
}
