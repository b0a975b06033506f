/* The part of Python that descriptions are written in. A script is first loaded, when it calls its
 * host's builtins to declare things. Afterwards the host may call its functions, which can compute
 * and do nothing else. Time and memory are bounded in both phases. Not thread-safe. */
#pragma once

#include "base/arena.h"
#include "script/value.h"

enum {
    SCRIPT_MAX_DEPTH = 64,        /* of brackets, indentation and calls */
    SCRIPT_MAX_STRING = 16 << 20, /* bytes */
    SCRIPT_MAX_STATE = 1 << 20,   /* bytes in one variable of a state */
    SCRIPT_MAX_PARAMETERS = 24,
};

struct script;

struct source_location {
    uint32_t source;
    uint32_t offset;
};

/* A call of a builtin, with the arguments in the order of its parameters. */
struct call {
    struct script *script;
    const struct builtin *builtin;
    struct source_location place;
    struct value self; /* of a method */
    struct value args[SCRIPT_MAX_PARAMETERS];
    struct source_location places[SCRIPT_MAX_PARAMETERS];
    size_t count;        /* the last argument given, plus one */
    struct value result; /* None unless set */
};

struct builtin {
    const char *name;
    const char *parameters; /* names with a space between; "*" takes any positional ones */
    size_t required;
    bool (*run)(struct call *call); /* false after script_fail() */
    bool declares;                  /* it is the host's, and can be called only while loading */
    int variant;                    /* for builtins that share run() */
};

/* What the script is loaded for. */
struct script_host {
    void *data;
    const struct builtin *const *tables; /* ends in NULL, and each in a row without a name */
    /* The constants that it defines; unset for any other name. */
    struct value (*constant)(const char *name);
    /* What a foreign object does when one of these methods is called. Any other is skipped. */
    const struct builtin *foreign_methods;
    /* The end of `with object:`. */
    void (*leave)(void *data, void *object, struct source_location place);
    /* A statement that is an unknown name and nothing else. */
    void (*bare_name)(void *data, const char *name, struct source_location place);
};

MUST_USE struct script *script_new(const struct script_host *host);
void script_free(struct script *script);
void *script_host_data(const struct script *script);

/* Runs a file. It shares the names of the file that is running, if any. */
void script_load(struct script *script, const char *name, struct view text);
/* Ends the loading phase, and frees what script_alloc_passing() has given. */
void script_seal(struct script *script);

/* Errors and warnings, as whole lines with a place and a caret for each. Empty if there are none.
 */
const char *script_errors(struct script *script);
const char *script_warnings(struct script *script);
bool script_failed(const struct script *script);
/* Once sealed, only the first error is kept, until this is called. */
void script_forget_errors(struct script *script);

/* Returns false. */
PRINTF(3, 4)
bool script_fail(struct script *script, struct source_location place, const char *format, ...);
PRINTF(3, 4)
void script_warn(struct script *script, struct source_location place, const char *format, ...);
/* The same for an unknown name, with the `best` guess or NULL. */
bool script_fail_unknown(struct script *script, struct source_location place, const char *what,
                         const char *name, const char *best);
/* The same for a value that is not what is `wanted`, such as "a number". */
bool script_fail_value(struct script *script, struct source_location place, struct value value,
                       const char *wanted);

/* Memory that lasts as long as the script if it is loading, else until script_begin(). */
MUST_USE __attribute__((returns_nonnull)) void *script_alloc(struct script *script, size_t size);
#define SCRIPT_NEW(script, type, count) ((type *)script_alloc(script, sizeof(type) * (count)))
/* A copy there, with a NUL after it. It is constant, since equal ones may be the same. */
struct view script_keep(struct script *script, struct view bytes);

/* Memory for what is of no use once the script is sealed, or after script_begin(). */
MUST_USE __attribute__((returns_nonnull)) void *script_alloc_passing(struct script *script,
                                                                     size_t size);
#define SCRIPT_NEW_PASSING(script, type, count)                                                    \
    ((type *)script_alloc_passing(script, sizeof(type) * (count)))

/* An empty list, with room for `cap` items. */
struct value list_new(struct script *script, size_t cap);
MUST_USE bool list_add(struct script *script, struct source_location place, struct list *list,
                       struct value item);

/* Counts work, in steps of the interpreter. Fails once time or memory is used up. */
MUST_USE bool script_spend(struct script *script, struct source_location place, size_t steps);

/* The variables of all states, as one conversation has them. */
size_t script_cell_count(const struct script *script);
void script_reset_cells(const struct script *script, struct cell *cells);

/* Starts a computation, with a new budget. Earlier results become invalid. Without cells, reading
 * a state fails. Does nothing while loading. */
void script_begin(struct script *script, struct cell *cells, bool writable);
MUST_USE bool script_call(struct script *script, struct source_location place,
                          struct value function, const struct value *args, size_t count,
                          struct value *result);

/* Reports it if the value cannot be called with `count` arguments once the script is sealed. */
void script_check_call(struct script *script, struct source_location place, struct value function,
                       size_t count);

/* For when the files have been read: reports what a call would trip over, such as an unknown name.
 * Returns whether the function uses a state. */
bool script_inspect(struct script *script, struct value function);

/* A builtin that computes, such as crc32; else NULL, and the closest name in `best`. */
const struct builtin *script_find_function(const char *name, const char **best);

/* For builtins. Each of the first three fails unless the argument is of that kind. */
MUST_USE bool call_bytes(struct call *call, size_t index, struct view *bytes);
MUST_USE bool call_int(struct call *call, size_t index, integer min, integer max, integer *number);
MUST_USE bool call_list(struct call *call, size_t index, const struct list **list);
/* Reports that the argument should be `wanted`, such as "a string". Returns false. */
bool call_expects(struct call *call, size_t index, const char *wanted);
/* The position of a parameter, or SIZE_MAX. */
size_t call_index(const struct call *call, const char *name);
/* Makes the result a string of `len` bytes, and gives them. NULL if that is too many. */
MUST_USE uint8_t *call_return_room(struct call *call, size_t len);
MUST_USE bool call_return_bytes(struct call *call, struct view bytes);
/* Turns text into the encoding that the argument names, if it is given. */
MUST_USE bool call_encode(struct call *call, size_t index, struct view *text);
/* Makes the result the bytes that the first argument has in hexadecimal. */
MUST_USE bool call_run_unhex(struct call *call);
