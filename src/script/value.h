/* What an expression gives. A value owns nothing: its parts live in the script's arenas. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

/* Wide enough for signed and unsigned 64-bit fields alike. */
typedef __int128 integer;

enum value_kind {
    VALUE_UNSET, /* an argument that was left out, or a name that is not bound */
    VALUE_NONE,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_BYTES, /* str and bytes */
    VALUE_LIST,  /* lists, tuples and ranges */
    VALUE_DICT,  /* a list of keys and values in turn */
    VALUE_FUNCTION,
    VALUE_BUILTIN,
    VALUE_STATE,   /* variables that each conversation has for itself */
    VALUE_MODULE,  /* boofuzz or struct, whose members are the builtins */
    VALUE_FOREIGN, /* something that only real Python could provide */
    VALUE_OBJECT,  /* made by the host */
    VALUE_FAILED,  /* the result of an error that has been reported */
};

struct value {
    enum value_kind kind;
    bool text; /* a str, whose items are strs and not numbers */
    union {
        integer number; /* also of a bool */
        double real;
        struct view bytes;
        struct list *list;
        struct closure *function;
        const struct builtin *builtin;
        const struct state_declaration *state;
        const char *origin; /* the name that a foreign value came from */
        void *object;
    };
};

struct list {
    struct value *items;
    size_t len;
    size_t cap;
    bool lasting; /* made while loading, and so constant afterwards */
};

static inline struct value value_none(void) {
    return (struct value){.kind = VALUE_NONE};
}

static inline struct value value_bool(bool truth) {
    return (struct value){.kind = VALUE_BOOL, .number = truth};
}

static inline struct value value_int(integer number) {
    return (struct value){.kind = VALUE_INT, .number = number};
}

static inline struct value value_bytes(struct view bytes) {
    return (struct value){.kind = VALUE_BYTES, .bytes = bytes};
}

static inline struct value value_text(struct view text) {
    return (struct value){.kind = VALUE_BYTES, .text = true, .bytes = text};
}

static inline bool value_is_int(struct value value) {
    return value.kind == VALUE_INT || value.kind == VALUE_BOOL;
}

/* Neither left out nor None. */
static inline bool value_is_given(struct value value) {
    return value.kind > VALUE_NONE;
}

bool value_is_true(struct value value);

/* With its article, for errors: "a number". */
const char *value_kind_name(struct value value);

/* Appends the digits, in a base of up to 16. */
void integer_format(struct buf *out, integer number, unsigned base);
/* Takes an optional sign and digits, and nothing else. */
MUST_USE bool integer_parse(struct view text, unsigned base, integer *number);
void integer_store_bytes(uint8_t *at, size_t width, bool big_endian, integer number);

/* A None, bool, number or string that outlives the arenas. Starts zeroed, which is unset. */
struct cell {
    struct value value;
    struct buf bytes;
};

/* The value's bytes must lie outside the cell. */
void cell_set(struct cell *cell, struct value value);
void cell_free(struct cell *cell);
