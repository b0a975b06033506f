/* The inside of the interpreter. */
#pragma once

#include "base/map.h"
#include "base/suggest.h"
#include "script/syntax.h"

enum { BYTES_PER_STEP = 64 }; /* that are copied or scanned */

struct script_source {
    const char *name;
    struct view text;
};

/* The variables of one call of a function. */
struct scope {
    struct binding {
        const struct symbol *symbol;
        struct value value;
        bool global;
        struct binding *next;
    } * bindings;
    struct scope *outer;
};

struct closure {
    const struct syntax *syntax;
    struct scope *outer;
    struct value *defaults; /* one for each parameter */
    bool inspected;
    bool uses_state;
};

struct state_declaration {
    const struct symbol **names;
    size_t count;
    size_t first_cell;
};

struct notes {
    struct buf text;
    size_t count;
    struct source_location last;
};

struct script {
    struct script_host host;
    VEC(struct script_source) sources;
    VEC(struct symbol *) symbols;
    struct map symbol_index; /* of the file that is loading */
    size_t files_open;
    VEC(struct value) cell_defaults;
    struct notes errors, warnings;

    bool sealed;
    bool exhausted;
    struct arena lasting, passing;
    VEC(struct view) kept; /* while loading */
    struct map kept_index;
    size_t steps_left;
    size_t calls;   /* how deep */
    size_t nesting; /* of the interpreter's own recursion */
    struct cell *cells;
    bool writable;
    struct scope *scope; /* NULL at the top of a file */
    struct value returned;
    struct list *collected; /* by the innermost comprehension */
    struct buf text;        /* for building a string, between two steps */
};

/* The arguments of a call as they were written. */
struct arguments {
    struct argument {
        const struct symbol *keyword; /* or NULL */
        struct value value;
        struct source_location place;
    } * items;
    size_t len;
};

enum control_flow { FLOW_FAILED, FLOW_NEXT, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN };

/* script.c */
struct symbol *symbol_intern(struct script *script, struct view text);
/* Unset if the name is not bound. */
struct value name_find(struct script *script, const struct scope *scope, struct symbol *symbol);
struct value name_find_predefined(struct script *script, struct symbol *symbol);
bool name_fail_unknown(struct script *script, const struct scope *scope, const struct syntax *name);
struct binding *name_bind(struct script *script, struct symbol *symbol, struct value value);
/* NULL if the string would be too long. */
MUST_USE uint8_t *string_new(struct script *script, struct source_location place, size_t len,
                             bool text, struct value *string);
/* Makes a string of script->text. */
MUST_USE bool string_finish(struct script *script, struct source_location place, bool text,
                            struct value *string);

/* evaluate.c */
MUST_USE bool evaluate(struct script *script, const struct syntax *node, struct value *result);
/* Replaces the object with the attribute that the node names. */
MUST_USE bool attribute_read(struct script *script, const struct syntax *node,
                             struct value *object);
/* The cell's number, or SIZE_MAX after an error. */
size_t state_find(struct script *script, const struct state_declaration *state,
                  const struct syntax *attribute);

/* execute.c */
enum control_flow execute(struct script *script, const struct syntax *statements);

/* invoke.c */
MUST_USE bool invoke(struct script *script, const struct syntax *call, struct value *result);
const struct builtin *builtin_find(const struct builtin *table, const char *name,
                                   struct suggestion *suggestion);

/* inspect.c: whether any of the statements may declare something. */
bool syntax_declares(struct script *script, const struct syntax *statements);

/* operators.c */
MUST_USE bool operate(struct script *script, struct source_location place, enum op op,
                      struct value left, struct value right, struct value *result);
MUST_USE bool operate_index(struct script *script, struct source_location place,
                            struct value object, struct value index, struct value *result);
MUST_USE bool operate_slice(struct script *script, struct source_location place,
                            struct value object, const struct value bounds[3],
                            struct value *result);
/* What a for loop goes through. */
MUST_USE bool value_items(struct script *script, struct source_location place, struct value value,
                          const struct list **items);
/* The value of a key, or NULL. */
struct value *dict_find(struct script *script, const struct list *dict, struct value key);

/* format.c: these append to script->text. */
MUST_USE bool format_value(struct script *script, struct source_location place, struct value value,
                           struct view format);
MUST_USE bool format_percent(struct script *script, struct source_location place,
                             struct view format, struct value values);
MUST_USE bool format_braces(struct script *script, struct source_location place, struct view format,
                            const struct value *values, size_t count);

/* library.c and methods.c */
/* Without the bytes of `set` at its ends; an empty set means blanks. */
struct view string_strip(struct view text, struct view set);
MUST_USE bool call_add_pair(struct call *call, struct value first, struct value second);
MUST_USE bool call_return_hex(struct call *call, struct view bytes);
bool call_run_base64(struct call *call);
bool call_run_unbase64(struct call *call);

/* Each ends in a row without a name. */
extern const struct builtin general_builtins[], checksum_builtins[], crypto_builtins[],
    compression_builtins[];
extern const struct builtin string_methods[], int_methods[], list_methods[], dict_methods[];
extern const struct builtin class_methods[]; /* bytes.fromhex() and the like */
/* Takes any keywords, and so is called apart. */
extern const struct builtin state_builtin;
