/* The inside of a loaded description. */
#pragma once

#include "spec/form.h"
#include "spec/instance.h"
#include "spec/layers.h"
#include "spec/listeners.h"
#include "spec/memo.h"
#include "spec/pattern.h"
#include "spec/replies.h"
#include "spec/requirements.h"

/* A function of the description, and where it was named. Unset if there is none. */
struct hook {
    struct value function;
    struct source_location place;
};

/* A way to find something in a reply. At most one member is set. */
struct reply_extractor {
    const struct pattern *pattern;
    struct hook hook;
    size_t offset, len;
};

/* How one protocol's replies are read, and what it notes of a conversation. */
struct reply_rules {
    struct reply_extractor frame, code;
    const struct pattern *errors, *expect;
    bool queued;
    struct hook opened, sent, received;
};

/* Where a dependency's value comes from, when it is not a field that a tap gives. */
struct slot_source {
    struct reply_extractor reading;
    size_t level;
    bool from_replies; /* directly or not */
};

struct layer {
    struct hook encode, decode;
    uint8_t connection;
};

/* An s_hint. */
struct hint {
    const struct pattern *reply;
    const char *text;
};

enum { DISSECT_MAX_PARTS = 2048, DISSECT_MEMO = 4096, KNOWN_CLASSES = 1024 };

/* Each member belongs to the file that it is named after. */
struct scratch {
    struct instance instance_subtree, context_message, dissect_trial, replies_described,
        requirements_sent;
    struct buf render_value, render_input, render_saved, instance_number, layout_text,
        replies_class, layers_pieces[SPEC_MAX_LAYERS];
    struct call_cache render_memo;
    uint16_t render_first[SPEC_MAX_FIELDS], render_next[INSTANCE_MAX_PARTS];
    struct dissect_note {
        uint32_t bound; /* how far the part may reach */
        uint16_t ordinal;
        bool exact; /* and must */
    } dissect_notes[DISSECT_MAX_PARTS];
    struct known_class {
        uint64_t hash; /* of the replies */
        size_t len;
        uint8_t text[REPLY_MAX_CLASS];
    } replies_known[KNOWN_CLASSES];
    uint64_t dissect_failed[DISSECT_MEMO], dissect_round;
};

struct spec {
    struct script *script; /* its memory holds all that is not freed by name */
    struct scratch *scratch;
    struct patterns patterns;

    struct message_list messages, replies;
    struct map by_name;
    VEC(struct message_list) paths;
    VEC(struct view) words;
    VEC(struct slot_source) slots;
    VEC(struct spec_variable) variables;
    VEC(struct hint) hints;
    struct spec_about about;
    const struct pattern *greeting;
    struct requirement requirements[SPEC_MAX_REQUIREMENTS];
    size_t requirement_count;

    struct reply_rules rules[SPEC_MAX_LAYERS + 1 + LISTENERS_MAX_FURTHER]; /* by level */
    struct layer layers[SPEC_MAX_LAYERS];
    size_t layer_count, carrier_count;
    size_t innermost; /* the last level that has messages */
    uint32_t further; /* a bit for each further connection that a carrier has a handshake for */
    struct upgrade upgrade;
    uint32_t secondary; /* a bit for each connection that brings data, and not replies */

    struct endpoint listeners[LISTENERS_MAX_FURTHER]; /* beyond the first */
    const struct message *listener_openings[LISTENERS_MAX_FURTHER];
    size_t listener_count;
};

/* A value that was sent or answered. */
struct context_slot {
    bool known;
    const struct node *node; /* the field that it was, or NULL */
    struct buf bytes;
};

struct context {
    const struct spec *spec;
    struct context_slot *slots;
    struct passage main, further[TALK_MAX_CONNECTIONS + 1];
    uint32_t opened; /* a bit for each of `further` that is in use */
};

/* Calls a function of the description, if it is set. The result lasts until the next call. */
bool hook_call(const struct spec *spec, const struct hook *hook, struct cell *cells,
               const struct value *args, size_t count, struct value *result);

/* The same for a function with one argument and no result. Does nothing without cells. */
void hook_notify(const struct spec *spec, const struct hook *hook, struct cell *cells,
                 struct value argument);

/* Keeps the fields that later messages depend on, and calls no hook. */
void context_sent_fields(struct context *context, const struct instance *instance);

/* What a pattern or a position finds. */
bool reading_find(const struct reply_extractor *reading, struct view reply, struct view *found);

/* The length of a level's reply at the start of the bytes. 0 if its rules find none. */
size_t reply_length(const struct spec *spec, size_t level, struct view bytes);

/* Whose step it is. Without a message, that of the first carrier to take it for a record. */
size_t level_of_step(const struct spec *spec, const struct message *message, struct view bytes);

/* One reply, and the level whose rules it falls under. */
struct framed_reply {
    struct view bytes;
    size_t level;
};

/* Takes the next reply from what a step brought on one connection. False at the end. A secondary
 * connection has none but those of the carriers' handshakes. */
bool reply_take(const struct spec *spec, uint8_t connection, struct view *rest,
                struct framed_reply *reply);

/* Makes an instance from the form alone. False if it would pass a limit. */
MUST_USE bool instance_build(struct instance *instance, const struct message *message);

/* Keeps each field that the message would compute differently. */
void instance_keep_deviations(struct instance *instance);

/* Whether a field's rule makes these bytes of its sources. */
bool rule_gives(const struct form *form, const struct node *field, const struct view *sources,
                struct view bytes);

/* The length that a field's number stands for, if there is one up to `most`. */
MUST_USE bool rule_invert_length(const struct form *form, const struct node *field, uint64_t number,
                                 size_t most, size_t *len);

/* What to look for among the messages. */
struct search {
    uint8_t connection;
    bool prefix;                  /* the message may end before the bytes do */
    bool lenient;                 /* lengths may be wrong, and values unlisted */
    bool brief;                   /* gives up far sooner */
    const struct message *before; /* its successors win a tie */
    struct mismatch *mismatch;    /* or NULL */
};

/* Leaves the instance as it is when nothing matches. */
MUST_USE bool dissect_search(struct instance *instance, const struct spec *spec, struct view bytes,
                             const struct search *search);
