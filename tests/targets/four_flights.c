/* A harness after Figure 1 of the yFuzz paper. Each peer answers with a fresh nonce, and gives up
 * unless its own last one comes back. The bug needs four particular flights in order. It is valid C
 * and C++. */
#include <backtalk.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

struct flight {
    uint32_t option;
    uint32_t echo;
    uint32_t nonce;
    uint32_t spare;
};

static uint32_t nonces[2];
static volatile int armed;

static void receive(int number, const struct flight *flight) {
    if (number == 0 && flight->option == 0x1badcafe)
        armed = 1;
    else if (number == 1 && armed == 1 && flight->option == 0x5eed0f00)
        armed = 2;
    else if (number == 2 && armed == 2 && flight->option == 0x0ddba115)
        armed = 3;
    else if (number == 3 && armed == 3 && flight->option == 0x7e1eca57)
        abort();
}

int main(void) {
    struct flight flight = {0x01020304, 0, 0, 0};
    for (int number = 0; number < 4; number++) {
        enum backtalk_peer from = number % 2 ? BACKTALK_SERVER : BACKTALK_CLIENT;
        enum backtalk_peer to = number % 2 ? BACKTALK_CLIENT : BACKTALK_SERVER;
        flight.option = 0x01020304;
        flight.echo = flight.nonce;
        if (getrandom(&flight.nonce, sizeof flight.nonce, 0) != sizeof flight.nonce)
            return 2;
        nonces[from] = flight.nonce;
        if (backtalk_flight(to, &flight, sizeof flight, sizeof flight) != sizeof flight ||
            flight.echo != nonces[to])
            return 1;
        receive(number, &flight);
    }
    return 0;
}
