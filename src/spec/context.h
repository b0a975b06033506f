/* What a conversation has established so far: the values that were sent and answered, from which
 * dependencies are computed. Copying is cheap, so each frozen state can keep its own.
 *
 * To run a stored conversation, for each step: context_refresh(), run it, context_observe(). */
#pragma once

#include "spec/spec.h"

struct context;

/* The spec must outlive the context. */
MUST_USE struct context *context_new(const struct spec *spec);
void context_free(struct context *context);
void context_reset(struct context *context);
/* Both are of the same spec. Allocates nothing once `into` has grown. */
void context_copy(struct context *into, const struct context *from);

/* Takes in a step that was run, and then the replies recorded in it. */
void context_observe(struct context *context, const struct step *step);

/* The same in halves, for those who hold an executor's result. */
void context_sent_step(struct context *context, const struct step *step);
void context_reply(struct context *context, uint8_t connection, struct view data);

/* Whether every reply that the message is computed from has been seen. If not, such fields keep
 * the bytes that they have. */
bool context_knows(const struct context *context, const struct message *message);

/* Computes the dependent fields of a named step again, but for those that were broken on purpose,
 * and the port of a named STEP_OPEN. Returns whether the step changed. Nothing changes unless the
 * step's message has reads_sent or reads_replies. */
bool context_refresh(const struct context *context, struct step *step);

/* Whether context_refresh() would change the step. */
bool context_finds_stale(const struct context *context, const struct step *step);

/* For the one who stands between a conversation and the wire, where spec_has_layer(). The first
 * replaces `wire` with a step's bytes as they are to be sent, and the second appends what the
 * target's bytes mean to `plain`. Both also take in what passes, as context_observe() does. */
void context_encode(struct context *context, const struct step *step, struct buf *wire);
void context_decode(struct context *context, uint8_t connection, struct view wire,
                    struct buf *plain);
