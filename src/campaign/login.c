#include "campaign/login.h"

#include "spec/dissect.h"
#include "spec/replies.h"

/* A message is a login if one in this many of all messages come after it. */
enum { LOGIN_PART = 4 };

/* What has become of one message of the description. */
struct message_history {
    bool is_login;
    bool accepted;
    bool refused;
};

struct login_watch {
    const struct spec *spec;
    struct message_list messages;
    struct message_history *history; /* by the message's index */
    struct instance scratch;
};

static bool comes_after(const struct message *message, const struct message *login) {
    VEC_EACH (before, &message->preamble)
        if (*before == login)
            return true;
    return false;
}

size_t login_count_followers(const struct spec *spec, const struct message *message) {
    struct message_list all = spec_messages(spec);
    size_t count = 0;
    VEC_EACH (other, &all)
        count += comes_after(*other, message);
    return count;
}

bool login_is_likely(const struct spec *spec, const struct message *message) {
    return login_count_followers(spec, message) * LOGIN_PART >= spec_messages(spec).len;
}

bool login_is_not_on_offer(const struct spec *spec, const struct message *message,
                           const struct step *step) {
    return reply_declines(spec, step) &&
           2 * login_count_followers(spec, message) < spec_messages(spec).len;
}

struct login_watch *login_watch_new(const struct spec *spec) {
    struct login_watch *watch = NEW(struct login_watch);
    if (!spec)
        return watch;
    watch->spec = spec;
    watch->messages = spec_messages(spec);
    watch->history = xcalloc(watch->messages.len, sizeof *watch->history);
    VEC_EACH (message, &watch->messages)
        watch->history[(*message)->index].is_login = login_is_likely(spec, *message);
    return watch;
}

void login_watch_free(struct login_watch *watch) {
    instance_free(&watch->scratch);
    free(watch->history);
    free(watch);
}

/* A mutated step keeps its name when it has become another command, and PASS is not accepted by the
 * reply to a NOOP. */
static bool is_still(struct login_watch *watch, const struct message *message,
                     const struct step *step) {
    return dissect_as(&watch->scratch, message, buf_view(&step->data));
}

static void observe_step(struct login_watch *watch, const struct message *message,
                         const struct step *step) {
    struct message_history *history = &watch->history[message->index];
    switch (reply_verdict(watch->spec, step)) {
    case VERDICT_ACCEPTED:
        history->accepted = !history->refused || is_still(watch, message, step);
        break;
    case VERDICT_SILENT:
        /* After a refusal, silence more likely means a message that a mutation left unfinished. */
        history->accepted = !history->refused;
        break;
    case VERDICT_REFUSED:
    case VERDICT_UNANSWERED:
        history->refused = history->refused || !login_is_not_on_offer(watch->spec, message, step);
        break;
    }
}

void login_watch_observe(struct login_watch *watch, const struct talk *talk) {
    /* Conversations from other machines are saved without their replies. */
    bool was_played = false;
    VEC_EACH (step, &talk->steps)
        was_played |= step->replies.len > 0;
    if (!watch->spec || !was_played)
        return;
    VEC_EACH (step, &talk->steps) {
        const struct message *message = spec_find_message(watch->spec, step->name);
        if (message && step->kind == STEP_SEND && !watch->history[message->index].accepted)
            observe_step(watch, message, step);
    }
}

/* A server may need no login, or have another way in. It takes some messages from anyone. */
static bool followers_get_through(const struct login_watch *watch, const struct message *login) {
    size_t accepted = 0, refused = 0;
    VEC_EACH (message, &watch->messages) {
        const struct message_history *history = &watch->history[(*message)->index];
        if (comes_after(*message, login)) {
            accepted += history->accepted;
            refused += history->refused && !history->accepted;
        }
    }
    return accepted > refused;
}

const struct message *login_watch_refused(const struct login_watch *watch) {
    const struct message *first = NULL;
    VEC_EACH (each, &watch->messages) {
        const struct message *message = *each;
        const struct message_history *history = &watch->history[message->index];
        if (history->is_login && history->refused && !history->accepted &&
            (!first || message->preamble.len < first->preamble.len) &&
            !followers_get_through(watch, message))
            first = message;
    }
    return first;
}
