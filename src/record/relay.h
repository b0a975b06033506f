/* Stands in for the target's sockets in a real client's network, and turns all that the client does
 * into steps for an executor. The target so runs on its own clock and randomness, and the
 * conversation goes the same way when it is played again. */
#pragma once

#include "record/client.h"

struct relay;

struct relay_hooks {
    /* Gets each conversation when the client has left all of its connections, or the target has
     * ended. The target then starts afresh. */
    bool (*take)(void *context, struct talk *talk, enum outcome outcome, struct error *err);
    void *context;
    bool keeps_state; /* the conversation goes on when the client has left */
};

/* Borrows all three, and listens wherever the target does. */
MUST_USE struct relay *relay_new(struct executor *executor, struct client *client,
                                 const struct relay_hooks *hooks, struct error *err);
void relay_free(struct relay *relay);

/* Deals with what the client does next. `busy` is false if that was nothing for a short while. */
MUST_USE bool relay_turn(struct relay *relay, bool *busy, struct error *err);

/* Ends the conversation that is under way, if there is one. */
MUST_USE bool relay_end_conversation(struct relay *relay, struct error *err);
