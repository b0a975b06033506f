/* The rules that a description gives with s_require(): messages that a server must refuse until a
 * login has been accepted on their connection.
 *
 * A login is known by its reply and not by its name. Mutation sends valid logins in many shapes,
 * such as in small letters, in two pieces or behind another command. */
#pragma once

#include "spec/spec.h"

enum { SPEC_MAX_REQUIREMENTS = 8 };

struct pattern;

struct requirement {
    struct message_list guarded;
    struct message_list after;     /* the logins, of which any one will do */
    const struct pattern *refusal; /* the classes of reply that ask for a login, or NULL */
    struct view secret;            /* what no login can do without, or empty */
    bool has_own_replies;          /* each login has an expect= of its own */
    bool grants_shell;             /* who has logged in may run commands */
};

/* NULL after the last, and for a NULL spec. */
const struct requirement *spec_requirement(const struct spec *spec, size_t index);

/* Who may have logged in so far. Starts zeroed. */
struct logins {
    uint16_t connections[SPEC_MAX_REQUIREMENTS]; /* for each requirement, a bit for each */
};

/* Takes in a step with its replies. One that the description cannot read may hide a login, and so
 * counts as one. */
void logins_observe(const struct spec *spec, struct logins *logins, const struct step *step);

bool logins_have(const struct logins *logins, size_t requirement, uint8_t connection);

/* Whether the connection has met every requirement. */
bool logins_complete(const struct spec *spec, const struct logins *logins, uint8_t connection);

/* Whether any client has a login that allows it to run commands. The spec may be NULL. */
bool logins_grant_shell(const struct spec *spec, const struct logins *logins);

/* The first requirement that guards the step, by its name and its commands; or NULL. */
const struct requirement *requirement_guarding(const struct spec *spec, const struct step *step);

/* The requirement that the step goes against, by its name, its head and its first reply; or NULL.
 * `logins` are those before it. */
const struct requirement *requirement_broken_by(const struct spec *spec,
                                                const struct logins *logins,
                                                const struct step *step);

/* Whether a reply of this class, as from reply_first(), asks for a login. False if the description
 * does not say. */
bool requirement_is_refusal(const struct requirement *requirement, const char *class);
