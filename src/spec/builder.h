/* Loading has two stages. While the script runs, its calls make drafts that refer to each other by
 * name. Then the drafts are checked and linked. Errors go to the script, and loading goes on.
 * Drafts are freed when the script is sealed, so no form may point into one. */
#pragma once

#include "spec/internal.h"

struct declared_name {
    const char *text; /* NULL if there is none */
    struct source_location place;
};

struct names {
    const struct declared_name *items;
    size_t len;
};

struct rule_draft {
    struct rule rule;
    struct names sources;
    bool of_next; /* its source is whatever follows it */
};

/* A field or block, which an object-style script may use in several places. */
struct draft {
    struct node node;
    struct child {
        struct draft *draft;
        struct child *next;
    } * first, *last;
    struct draft *outer; /* the block that was open before this one */

    struct rule_draft *rule;
    bool fixed_in_head;
    struct declared_name repeats; /* the block that a choice holds copies of */
    struct value picks;           /* a choice's default= */
    struct value encoder;         /* of a block */
    size_t modulus;               /* of an aligned block */
    struct declared_name depends_on;
    enum relation relation;
    struct value wanted; /* a list of that field's values */

    struct message_draft *message;  /* set on the root */
    struct declared_name reference; /* what s_get() gives: only this is set */
};

struct message_draft {
    struct message message;
    struct form form;
    struct draft root;
    struct node *nodes; /* once linked */
    size_t file;
    bool is_reply;
    bool has_expect;
    bool upgrades;
    bool opens_main_listener;
    uint8_t secures; /* the further connection on which the layers start after it, or 0 */
};

/* An inDep, outDep or resDep. */
struct dependency {
    struct rule_draft rule;
    struct names messages; /* that have the dependent field */
    struct declared_name field;
    struct names from_messages;      /* outDep */
    struct declared_name from_field; /* outDep, and resDep on a described reply */
    struct reply_extractor reading;  /* any other resDep */
    size_t file;
};

struct declared_edge {
    struct declared_name from, to; /* from has no text at the greeting */
};

/* An s_require. */
struct requirement_draft {
    struct names guarded, after;
    const struct pattern *refusal;
    struct view secret;
    bool grants_shell;
};

/* An s_layer. */
struct layer_draft {
    size_t file;
    struct names ready;  /* the messages after which it carries */
    struct hook further; /* declares the handshake of a further connection */
};

/* What one file of a description says about the whole. */
struct file_draft {
    struct reply_rules rules;
    bool has_replies;
    size_t listener; /* which further one it describes, from 1; or 0 */
    VEC(const struct spec_source *) included;
};

struct spec_builder {
    struct spec *spec;
    struct script *script;
    const struct strings *settings; /* NAME=VALUE */
    const struct spec_source *sources;
    struct file_draft *files;
    size_t file, file_count;

    VEC(struct message_draft *) messages; /* and described replies */
    struct map by_name;
    VEC(struct dependency) dependencies;
    VEC(struct declared_edge) edges;
    VEC(struct requirement_draft) requirements;
    VEC(struct value) hooks;            /* the functions that belong to no rule */
    VEC(struct declared_name) headings; /* the bare names of SPFuzz's Figure 4 */
    struct draft *open;                 /* the block that fields go into, or NULL */
    struct layer_draft layers[SPEC_MAX_LAYERS];

    struct {
        VEC(bool) sources; /* whether each that was loaded could be a script of boofuzz */
        unsigned warned;   /* a bit for each enum difference */
        VEC(struct lego {
            const char *name;
            struct value function;
        }) legos;
    } boofuzz;
};

/* arguments.c: these read a call's arguments by name. They report a bad one, and give the fallback
 * for it as for one that is left out, is None, or is no parameter of this builtin. */
static inline struct spec_builder *builder_of(const struct call *call) {
    return script_host_data(call->script);
}
struct value argument(const struct call *call, const char *name);
struct source_location argument_place(const struct call *call, const char *name);
bool argument_flag(const struct call *call, const char *name, bool fallback);
integer argument_int(struct call *call, const char *name, integer min, integer max,
                     integer fallback);
struct view argument_bytes(struct call *call, const char *name, const char *fallback);
/* The position among `words`, which have a space between them. */
size_t argument_word(struct call *call, const char *name, const char *words, size_t fallback);
struct declared_name argument_name(struct call *call, const char *name);
/* One name or a list of them. A message or field stands for its name. */
struct names argument_names(struct call *call, const char *name);
/* A function that will get `count` arguments. */
struct hook argument_hook(struct call *call, const char *name, size_t count);
/* Fills in the stages of a rule whose sources are already known. */
void argument_stages(struct call *call, const char *name, size_t source_count, struct rule *rule);
/* A value as a field would hold it. */
struct literal literal_of(struct script *script, struct source_location place,
                          const struct node *node, struct value value);
/* A copy that lasts, and that all fields with these values share. */
struct literals literals_keep(struct script *script, struct literals literals);

/* declare_grammar.c: reads grammar= and start=. NULL if there is none, or after an error. */
const struct grammar *argument_grammar(struct call *call);

/* declare_fields.c, declare_blocks.c, declare_protocol.c */
extern const struct builtin field_builtins[], block_builtins[], protocol_builtins[],
    session_methods[];
/* The variants of a builtin that makes a field or block. */
enum { STYLE_OBJECT = 1 << 8, STYLE_MASK = STYLE_OBJECT - 1 };
struct draft *draft_new(struct call *call, enum node_kind kind);
void draft_adopt(struct script *script, struct draft *parent, struct draft *child);
/* Makes the draft the call's result, and unless the call is object-style adds it to the open block.
 */
bool draft_declare(struct call *call, struct draft *draft);
void draft_adopt_children(struct call *call, struct draft *parent);
void builder_leave_block(void *data, void *object, struct source_location place);
void builder_end_message(struct spec_builder *builder);
struct message_draft *builder_add_message(struct spec_builder *builder, struct declared_name name);
struct message_draft *builder_find(const struct spec_builder *builder, const char *name);
/* The same, but reports an unknown name. */
struct message_draft *builder_need(const struct spec_builder *builder, struct declared_name name,
                                   bool reply);
void builder_load(struct spec_builder *builder, const struct spec_source *source);
/* The same, but the open message stays open. */
void builder_run(struct spec_builder *builder, const struct spec_source *source);

/* boofuzz.c */
extern const struct builtin boofuzz_builtins[];
/* Whether a file has nothing that only Backtalk knows. */
bool boofuzz_could_run(struct view text);
/* Whether the place is in such a file. */
bool boofuzz_wrote(const struct spec_builder *builder, struct source_location place);
enum difference {
    DIFFERS_SIZE_OF_NEXT,
    DIFFERS_OWN_DIGITS,
    DIFFERS_HIGH_BYTES,
    DIFFERS_PADDING,
    DIFFERS_NEAREST_NAME,
};
/* Warns once of each difference, and only in such a file. */
void boofuzz_warn(struct script *script, struct source_location place, enum difference difference);

/* Makes the port of an s_open() a field, so that a dependency can set it. */
void message_set_port(struct script *script, struct message_draft *open);

/* declare_listeners.c: for before any file is read, and for after those of the first listener. */
MUST_USE bool listeners_assign(struct spec_builder *builder, struct error *err);
MUST_USE bool listeners_declare(struct spec_builder *builder, struct error *err);

/* declare_layers.c */
bool declare_layer(struct call *call);
/* For when all files have been read. */
void declare_further_handshakes(struct spec_builder *builder);
size_t builder_level_of(const struct spec_builder *builder, size_t file);
/* Whether the message asks for an upgrade, and its file is named before the layers. */
bool builder_starts_layers(const struct spec_builder *builder, const struct message_draft *draft);

/* link_form.c */
/* Lays a tree of drafts out as nodes, with the rules that it declares itself. */
bool link_nodes(struct spec_builder *builder, const struct draft *root, struct form *form,
                struct node **nodes);
bool node_has_name(const struct form *form, size_t node, const char *name);
/* The node of that name that is closest to `from`. SIZE_MAX after an error. */
size_t link_name(struct spec_builder *builder, const struct form *form, size_t from,
                 struct declared_name name);
void link_rule(struct spec_builder *builder, const struct form *form, struct node *node,
               const struct rule_draft *draft);
/* Orders the rules and makes the prototype. */
bool link_finish(struct spec_builder *builder, struct message *message, struct form *form,
                 struct node *nodes);

/* link_dependencies.c, link_graph.c */
void link_dependencies(struct spec_builder *builder);
void link_indirect_replies(struct spec_builder *builder);
void link_implied_messages(struct spec_builder *builder);
void link_graph(struct spec_builder *builder);

/* requirements.c */
bool declare_requirement(struct call *call);
void link_requirements(struct spec_builder *builder);
