/* The fields of one message, as a tree in an array: each block comes before what it holds. */
#pragma once

#include "script/script.h"
#include "spec/instance.h"

enum node_kind {
    NODE_BLOCK,  /* each child once, in order */
    NODE_CHOICE, /* any of its children, from `min` to `max` times in all */
    NODE_STRING,
    NODE_INTEGER,
};

/* Which mutation a field gets. The last four are the classes of SPFuzz's head mutation. */
enum field_role { ROLE_FIXED, ROLE_CONTENT, ROLE_LENGTH, ROLE_MARKER, ROLE_VERSION, ROLE_COMMAND };

enum number_format {
    FORMAT_BINARY,
    FORMAT_DECIMAL,
    FORMAT_HEX,
    FORMAT_VARINT, /* seven bits a byte, the lowest first */
    FORMAT_BER,    /* an ASN.1 length */
};

struct literal {
    struct view bytes;
    uint64_t number; /* of an integer field */
};

struct literals {
    const struct literal *items;
    size_t len;
};

enum { RULE_MAX_SOURCES = 8, RULE_MAX_STAGES = 4 };

enum rule_origin { FROM_FIELDS, FROM_SENT, FROM_REPLY };

enum stage_kind { STAGE_COPY, STAGE_LENGTH, STAGE_COUNT, STAGE_INCREMENT, STAGE_PAD, STAGE_CALL };

/* How a dependent field is computed: its sources go through each stage in turn. */
struct rule {
    enum rule_origin origin;
    uint16_t sources[RULE_MAX_SOURCES]; /* FROM_FIELDS: nodes of the same message */
    size_t source_count;
    size_t slot; /* otherwise: where a context keeps the value */
    struct rule_stage {
        enum stage_kind kind;
        struct value function;
    } stages[RULE_MAX_STAGES];
    size_t stage_count;
    int64_t offset;           /* STAGE_LENGTH adds it; STAGE_PAD pads to a multiple of it */
    bool swap_words;          /* boofuzz's big-endian digests */
    uint8_t dropped_bits;     /* the low ones of a big-endian checksum that is cut short */
    uint8_t cut_to;           /* if not 0, the most bytes to keep of a checksum */
    const struct node *plain; /* if not NULL, writes the result, which then goes to `encoder` */
    struct value encoder;
    bool uses_state;
    bool covers_itself;
    uint16_t rank; /* rules are applied from the lowest up */
    struct source_location place;
};

enum relation { IS_EQUAL, IS_UNEQUAL, IS_LESS, IS_LESS_EQUAL, IS_GREATER, IS_GREATER_EQUAL };

/* What must hold of a field for a block to have its contents. */
struct condition {
    uint16_t node;
    enum relation relation;
    struct literals values;
};

/* A block with an encoder is one string field, whose value comes from a form of its own. */
struct encoding {
    struct message plain;
    struct value function;
};

struct node {
    const char *name; /* never NULL, but may be empty */
    enum node_kind kind;
    enum field_role role;
    uint16_t parent;     /* the root, node 0, is its own */
    uint16_t end;        /* the first node that is not inside this one */
    uint16_t sized_by;   /* a field before `end` that holds this node's length, or 0 */
    uint16_t counted_by; /* an earlier field that holds the number of this choice's parts, or 0 */
    uint16_t told_by;    /* an earlier head field that a function computes from this node, or 0 */
    struct source_location place;

    struct literal initial;
    struct literals values;   /* that the description lists */
    struct literals commands; /* of all messages, for a command without values */
    bool closed;              /* a valid message has the initial or a listed value here */
    bool has_range;
    uint64_t low, high;
    const struct rule *rule; /* or NULL */

    uint32_t size; /* a string's exact length, or a number's least digits; 0 for any */
    uint32_t min_len, max_len;
    struct view padding;
    bool binary; /* a string that is not text */
    const struct encoding *encoding;
    const struct grammar *grammar; /* of the language in a string, or NULL */

    enum number_format format;
    uint8_t bits;
    bool big_endian, is_signed;

    const struct condition *condition;
    uint16_t min, max;
    const uint16_t *picks; /* the children that a choice starts with */
    size_t pick_count;
};

/* A field whose value a context keeps, when it is sent or comes in a described reply. */
struct tap {
    uint16_t node;
    size_t slot;
    const struct tap *next;
};

struct form {
    const struct spec *spec;
    const struct node *nodes;
    size_t count;
    size_t rule_count;
    bool has_conditions;
    const struct instance *prototype; /* the default values */
    const struct tap *taps;
    uint8_t level;                  /* of its file: see spec/layers.h */
    bool of_carrier;                /* belongs to a layer that has another description inside */
    bool is_further;                /* is in a layer's handshake on a further connection */
    const struct pattern *expect;   /* the classes of reply that accept it, or NULL */
    const struct pattern *declines; /* those by which a target says that it has no such feature */
    struct endpoint to;             /* STEP_OPEN, whose only field is the port */
    uint32_t wait_ms;
};

static inline bool node_is_field(const struct node *node) {
    return node->kind >= NODE_STRING;
}

static inline bool node_is_head(const struct node *node) {
    return node->role >= ROLE_LENGTH;
}

/* Of a binary integer, in bytes. */
static inline size_t node_width(const struct node *node) {
    return (node->bits + 7u) / 8;
}

static inline bool node_has_fixed_width(const struct node *node) {
    return node->kind == NODE_INTEGER ? node->format == FORMAT_BINARY : node->size > 0;
}

static inline uint64_t node_mask(const struct node *node) {
    return UINT64_MAX >> (64 - node->bits);
}

static inline bool form_holds(const struct form *form, size_t outer, size_t inner) {
    return outer <= inner && inner < form->nodes[outer].end;
}

static inline const struct node *instance_node(const struct instance *instance, size_t part) {
    return &instance->message->form->nodes[instance->parts.items[part].node];
}

/* Appends a number as the field writes it. A string field that is not binary gets digits. */
void node_write_number(const struct node *node, integer number, struct buf *out);

/* Reads a number from the start of the bytes. Returns how many it took, 0 if there is none. */
size_t node_read_number(const struct node *node, struct view bytes, uint64_t *number);

/* Pads or cuts a value to the field's size, if it has one. */
void node_fit(const struct node *node, struct buf *value);

/* Whether this is the initial value or a listed one. */
bool node_lists(const struct node *node, struct view bytes);

bool condition_holds(const struct form *form, const struct condition *condition, struct view field);
