/* An OpenSSL client and server in one program, with every flight between them open to Backtalk.
 *
 * usage: harness [1.2|1.3] */
#include <backtalk.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FLIGHT = 1 << 16, MAX_FLIGHTS = 12 };

static void require(bool ok) {
    if (ok)
        return;
    ERR_print_errors_fp(stderr);
    exit(EXIT_FAILURE);
}

/* A self-signed certificate, valid at any date that the fuzzer's clock may show. */
static void add_identity(SSL_CTX *context, EVP_PKEY *key) {
    X509 *certificate = X509_new();
    require(key && certificate);
    X509_NAME *name = X509_get_subject_name(certificate);
    require(X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)"localhost",
                                       -1, -1, 0) &&
            X509_set_issuer_name(certificate, name) &&
            ASN1_TIME_set_string(X509_getm_notBefore(certificate), "700101000000Z") &&
            ASN1_TIME_set_string(X509_getm_notAfter(certificate), "99991231235959Z") &&
            X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()) &&
            SSL_CTX_use_certificate(context, certificate) && SSL_CTX_use_PrivateKey(context, key));
    X509_free(certificate);
    EVP_PKEY_free(key);
}

/* Weak ciphers and a short key are allowed: they are more code, and quicker. */
static SSL_CTX *new_context(const SSL_METHOD *method, int version) {
    SSL_CTX *context = SSL_CTX_new(method);
    require(context && SSL_CTX_set_max_proto_version(context, version) &&
            SSL_CTX_set_cipher_list(context, "ALL:eNULL:@SECLEVEL=0"));
    return context;
}

static SSL *new_peer(SSL_CTX *context) {
    SSL *peer = SSL_new(context);
    require(peer);
    SSL_set_bio(peer, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    return peer;
}

/* Lets a peer read what it was given, and returns the length of its answer. */
static size_t take_turn(SSL *peer, unsigned char *flight) {
    while (SSL_read(peer, flight, MAX_FLIGHT) > 0)
        continue;
    int len = BIO_read(SSL_get_wbio(peer), flight, MAX_FLIGHT);
    return len > 0 ? (size_t)len : 0;
}

/* Returns whether both peers finished the handshake. */
static bool converse(SSL_CTX *client_context, SSL_CTX *server_context, bool fuzzed) {
    static unsigned char flight[MAX_FLIGHT];
    SSL *peers[] = {
        [BACKTALK_SERVER] = new_peer(server_context), [BACKTALK_CLIENT] = new_peer(client_context)};
    SSL_set_accept_state(peers[BACKTALK_SERVER]);
    SSL_set_connect_state(peers[BACKTALK_CLIENT]);
    SSL_set_tlsext_host_name(peers[BACKTALK_CLIENT], "localhost");

    size_t len = take_turn(peers[BACKTALK_CLIENT], flight);
    for (int count = 0; len > 0 && count < MAX_FLIGHTS; count++) {
        enum backtalk_peer to = count % 2 ? BACKTALK_CLIENT : BACKTALK_SERVER;
        if (fuzzed)
            len = backtalk_flight(to, flight, len, sizeof flight);
        BIO_write(SSL_get_rbio(peers[to]), flight, (int)len);
        len = take_turn(peers[to], flight);
    }
    bool finished = SSL_is_init_finished(peers[0]) && SSL_is_init_finished(peers[1]);
    SSL_free(peers[0]);
    SSL_free(peers[1]);
    return finished;
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "1.3";
    if (argc > 2 || (strcmp(name, "1.2") != 0 && strcmp(name, "1.3") != 0)) {
        fputs("usage: harness [1.2|1.3]\n", stderr);
        return 2;
    }
    /* Tearing the library down after each case would cost more than the case. */
    require(OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL));
    int version = strcmp(name, "1.2") == 0 ? TLS1_2_VERSION : TLS1_3_VERSION;
    SSL_CTX *client = new_context(TLS_client_method(), version);
    SSL_CTX *server = new_context(TLS_server_method(), version);
    add_identity(server, EVP_EC_gen("P-256"));
    add_identity(server, EVP_RSA_gen(1024));

    /* OpenSSL loads its algorithms on first use, which must not happen in every case. */
    require(converse(client, server, false));
    bool finished = converse(client, server, true);
    SSL_CTX_free(client);
    SSL_CTX_free(server);
    return finished ? EXIT_SUCCESS : EXIT_FAILURE;
}
