/* A handshake of four flights with eight planted bugs. Four lie in a single flight, and four need
 * two or more flights that the live peers never send. Each prints its name and aborts. Every test
 * is on one byte, so that no fuzzer needs comparison feedback. */
#include <backtalk.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { KIND, MODE, SIZE, BODY, USUAL_LEN = BODY + 8, MOST_LEN = 64 };

struct flight {
    uint8_t bytes[MOST_LEN];
    size_t len;
};

/* Volatile, so that each option stays a branch, as its handling would be in a real library. */
static volatile bool compresses, resumes, pads, retries, rekeys;

#define BUG(name)                                                                                  \
    __attribute__((noinline)) static void name(void) {                                             \
        fputs(#name "\n", stderr);                                                                 \
        abort();                                                                                   \
    }

BUG(long_name)
BUG(zero_window)
BUG(short_key)
BUG(endless_ticket)
BUG(compressed_padding)
BUG(resumed_without_key)
BUG(ticket_after_retry)
BUG(all_options)

static void on_hello(const struct flight *hello) {
    if (hello->bytes[SIZE] > 32 && hello->len > 32)
        long_name();
    if (hello->bytes[MODE] == 'c')
        compresses = true;
    if (hello->bytes[BODY] == 'r')
        resumes = true;
}

static void on_offer(const struct flight *offer) {
    if (offer->bytes[MODE] == 'w' && offer->bytes[SIZE] == 0)
        zero_window();
    if (offer->bytes[MODE] == 'p')
        pads = true;
    if (offer->bytes[BODY] == 'a')
        retries = true;
    if (compresses && pads)
        compressed_padding();
}

static void on_key(const struct flight *key) {
    if (key->bytes[MODE] == 'x' && key->len < USUAL_LEN)
        short_key();
    if (resumes && key->bytes[SIZE] == 0)
        resumed_without_key();
    if (key->bytes[BODY] == 'u')
        rekeys = true;
}

static void on_ticket(const struct flight *ticket) {
    if (ticket->bytes[MODE] == 't' && ticket->bytes[BODY] == 0xff)
        endless_ticket();
    if (retries && ticket->bytes[MODE] == 'n')
        ticket_after_retry();
    if (compresses && retries && rekeys && ticket->bytes[BODY] == 'e')
        all_options();
}

int main(void) {
    static void (*const readers[])(const struct flight *) = {on_hello, on_offer, on_key, on_ticket};
    for (uint8_t kind = 0; kind < 4; kind++) {
        struct flight flight = {{kind, 1, 8, 1, 2, 3, 4, 5, 6, 7, 8}, USUAL_LEN};
        flight.len = backtalk_flight(kind % 2 ? BACKTALK_CLIENT : BACKTALK_SERVER, flight.bytes,
                                     flight.len, sizeof flight.bytes);
        if (flight.len <= BODY || flight.bytes[KIND] != kind)
            return 1;
        readers[kind](&flight);
    }
    return 0;
}
