#include "campaign/interrupt.h"

#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t requested;

static void note_request(int signal) {
    (void)signal;
    requested = 1;
}

void interrupt_catch(void) {
    /* SIGTERM is never fatal, since a batch system may well send it twice. */
    struct sigaction action = {.sa_handler = note_request, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= (int)SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);
}

bool interrupt_requested(void) {
    return requested;
}
