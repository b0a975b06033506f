/* What the target's answers mean, by the description's framing and classes. */
#pragma once

#include "spec/spec.h"

enum { REPLY_MAX_CLASS = 32 };

/* Appends the class of the last reply in `data` that has one, such as "230", as printable text.
 * False if there is none, or the connection is a secondary one that carries no replies. */
bool reply_class(const struct spec *spec, uint8_t connection, struct view data, struct buf *out);

enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_SILENT,     /* nothing came, and the description does not say that something must */
    VERDICT_UNANSWERED, /* nothing came, but something must */
    VERDICT_REFUSED,    /* an error, or another class than the message expects */
};

/* Judges the replies recorded in a step, named or not. */
enum verdict reply_verdict(const struct spec *spec, const struct step *step);

/* Whether a refused step's replies, or its lack of any, only mean that the target has no such
 * feature. */
bool reply_declines(const struct spec *spec, const struct step *step);

/* The description's advice for a conversation that has failed with these replies, or NULL. */
const char *reply_hint(const struct spec *spec, const struct talk *talk);

/* Whether the description says which replies refuse the step. If not, the verdict is a guess. */
bool reply_is_described(const struct spec *spec, const struct step *step);

/* The first reply that a step has got on its own connection. A layer's own records do not count. */
struct first_reply {
    char class[REPLY_MAX_CLASS + 1]; /* or "closed" or "silence" */
    bool answered;
    bool succeeded; /* it is no error, and is what the step's message expects */
};

struct first_reply reply_first(const struct spec *spec, const struct step *step);

/* Whether any reply in `data` would accept one of the messages, or is such that nobody can tell. */
bool replies_may_accept(const struct spec *spec, struct message_list messages, struct view data);

/* Whether the protocol lets a client send any number of messages before it reads a reply. The spec
 * may be NULL. */
bool replies_may_queue(const struct spec *spec);

/* Appends a space and the class for each reply in `data`, but for a layer's own records. */
void replies_list_classes(const struct spec *spec, struct view data, struct buf *out);

/* That guess: whether the reply starts as errors do in most text protocols. */
bool reply_looks_like_error(struct view reply);
