/* A protocol's description, loaded and checked: its messages and the paths through them. The
 * language is in docs/language.md. A spec has scratch space inside, so neither it nor anything
 * made from it is thread-safe.
 *
 * Loading runs the description as a script. Its calls (declare_*.c) fill a builder, which link_*.c
 * check and turn into a graph of messages, each with a form (form.h). An instance (instance.h) is a
 * message with values. render.c computes its dependent fields, some from what the conversation has
 * established (context.h), and dissect.h finds the instance that given bytes are. */
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "talk/talk.h"

enum {
    SPEC_MAX_BYTES = 16 << 20, /* of one file */
    SPEC_MAX_DEPTH = 64,       /* of brackets, indentation, calls and blocks */
    SPEC_MAX_MESSAGES = 4096,
    SPEC_MAX_FIELDS = 4096, /* and blocks, in one message */
    SPEC_MAX_NAME = 64,
};

struct spec;
struct message;

struct message_list {
    const struct message **items;
    size_t len;
};

/* A node of the state graph: bytes to send, or an action such as opening a data channel. */
struct message {
    const char *name;
    size_t index;
    double weight;
    enum step_kind kind;
    uint8_t connection;
    size_t head_fields;           /* how many head mutation may change */
    size_t content_fields;        /* and content mutation */
    bool has_grammar;             /* one of the latter holds a language: see spec/grammar.h */
    bool reads_sent;              /* some field is computed from earlier messages */
    bool reads_replies;           /* or from replies, directly or not */
    struct message_list preamble; /* the shortest way from the greeting to just before it */
    struct message_list next;     /* its successors in the graph */
    const struct form *form;      /* its fields: see spec/form.h */
};

bool message_list_has(struct message_list list, const struct message *message);

/* How many steps at the start of its preamble only set up a layer such as TLS. */
size_t message_layer_steps(const struct message *message);

/* Makes the step the message with its default values, as instance_to_step() does. */
void message_to_step(const struct message *message, struct step *step);

/* One file of a description. */
struct spec_source {
    const char *name; /* for errors */
    struct view text;
    const struct endpoint *listener; /* that it describes, or NULL for the first; see listeners.h */
};

/* Each protocol is a bundled name or a path, and together they make one description. Each variable
 * is NAME=VALUE; `variables` may be NULL. An error lists several faults, each with its place. */
MUST_USE struct spec *spec_load(const struct strings *protocols, const struct strings *variables,
                                struct error *err);
MUST_USE struct spec *spec_parse(const struct spec_source *sources, size_t count,
                                 const struct strings *variables, struct error *err);
void spec_free(struct spec *spec);

/* What is doubtful but not wrong, as lines to print. May be empty. */
const char *spec_warnings(const struct spec *spec);

/* The first error in one of the description's functions since the last call, for the caller to
 * free; or NULL. A reply that a function cannot handle is such an error, and changes nothing. */
MUST_USE char *spec_take_fault(const struct spec *spec);

/* Whether messages are encoded on their way to the target. Conversations hold the plain side. */
bool spec_has_layer(const struct spec *spec);

/* How a conversation moves into its layer midway, as with STARTTLS. */
struct upgrade {
    const struct message *message;     /* that asks for it */
    struct message_list last_messages; /* of the layer's handshakes */
};

/* NULL if there is none, or the spec is NULL. */
const struct upgrade *spec_upgrade(const struct spec *spec);

/* Never empty. */
struct message_list spec_messages(const struct spec *spec);
/* NULL if there is none, or the name is NULL. */
const struct message *spec_find_message(const struct spec *spec, const char *name);

/* Paths from the greeting that between them take every edge of the graph. */
size_t spec_path_count(const struct spec *spec);
struct message_list spec_path(const struct spec *spec, size_t index);

/* Appends the opening step and a step with default values for each message. Fields that are
 * computed from replies get their values from context_refresh(), as the conversation runs. */
void spec_path_to_talk(const struct spec *spec, struct message_list path, struct talk *talk);

/* The commands, keywords and other values of the description, for a dictionary. */
size_t spec_word_count(const struct spec *spec);
struct view spec_word(const struct spec *spec, size_t index);

/* What s_protocol() and s_variable() say. Texts are empty rather than NULL. */
struct spec_about {
    const char *summary;
    const struct endpoint *ports;
    size_t port_count;
    const struct spec_variable {
        const char *name;
        const char *help;
        struct view value;
    } * variables;
    size_t variable_count;
};

const struct spec_about *spec_about(const struct spec *spec);

/* Whether the description says how its servers greet, and this is such a greeting. */
bool spec_knows_greeting(const struct spec *spec, struct view greeting);
