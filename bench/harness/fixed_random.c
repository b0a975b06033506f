/* Gives OpenSSL the same random bytes under every fuzzer and the judge, so that a flight which one
 * of them recorded means the same to the others. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/rand.h>
#include <stdint.h>

static int fill(unsigned char *bytes, int count) {
    static uint64_t state;
    for (int i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        bytes[i] = (unsigned char)(state >> 56);
    }
    return 1;
}

static int ready(void) {
    return 1;
}

__attribute__((constructor)) static void install(void) {
    static const RAND_METHOD method = {.bytes = fill, .pseudorand = fill, .status = ready};
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    RAND_set_rand_method(&method);
}
