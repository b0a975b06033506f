/* Tells from the corpus whether a run ever got past the login.
 *
 * No description says which message that is. It is taken to be one that many of the others can only
 * follow, such as FTP's PASS or MQTT's CONNECT. */
#pragma once

#include "spec/spec.h"

/* How many of the description's messages can only follow this one. */
size_t login_count_followers(const struct spec *spec, const struct message *message);

/* Whether that is enough for it to be a login. */
bool login_is_likely(const struct spec *spec, const struct message *message);

/* Whether a step was refused only because the target does not offer that feature. This is no
 * obstacle, unless most messages need the feature. */
bool login_is_not_on_offer(const struct spec *spec, const struct message *message,
                           const struct step *step);

struct login_watch;

/* Borrows the spec, which may be NULL. */
MUST_USE struct login_watch *login_watch_new(const struct spec *spec);
void login_watch_free(struct login_watch *watch);

/* Takes in a conversation of the corpus, with its replies. */
void login_watch_observe(struct login_watch *watch, const struct talk *talk);

/* The login, if the target has refused it and never accepted it, and refuses most of what follows
 * it too. Otherwise NULL. */
const struct message *login_watch_refused(const struct login_watch *watch);
