/* What went wrong in a target, and the group that it belongs to.
 *
 * A group is a kind and the top functions of the target's own code. Its name, such as
 * SIGSEGV-0123456789ab, holds no path, line or address, so it outlasts a rebuild. */
#pragma once

#include "oracle/sanitizer_report.h"
#include "oracle/stack.h"
#include "store/finding.h"

struct oracle;

struct bug {
    const struct oracle *oracle; /* which found it; NULL if there is no bug */
    char kind[KIND_MAX + 1];
    char name[FINDING_NAME_MAX + 1];
    /* A hang or runaway memory: the stack is of a chance moment, somewhere in or below the loop. */
    bool sampled;
    size_t top; /* the frame that the group starts with; stack.len if there is none */
    struct stack stack;
};

/* These four name a bug that has its kind. */

/* By the stack of a crash. The bug borrows from the symbolizer. */
void bug_locate(struct bug *bug, struct symbolizer *symbolizer, const struct crash *crash);
/* The same for a stack that was taken at a chance moment. */
void bug_locate_sample(struct bug *bug, struct symbolizer *symbolizer, const struct crash *crash);
/* The same for a stack that ran out. Returns whether any function recurs in it. */
bool bug_locate_recursion(struct bug *bug, struct symbolizer *symbolizer,
                          const struct crash *crash);
/* For a bug without a stack: those of one kind with the same signature are one finding. */
void bug_name_by(struct bug *bug, struct view signature);

/* Whether the fault is of the named group. A sampled one is if it lies in or below that loop. */
bool bug_is(const struct bug *bug, const char *name);

/* Whether the bug is that of a stored finding. `facts` are those of its finding.json, or NULL. */
bool bug_is_finding(const struct bug *bug, const char *name, const json_t *facts);

/* The same as bug_is(), and if so the fault takes that name. */
bool bug_adopt(struct bug *bug, const char *name);

/* Moves a sampled fault's group outwards to the innermost function that it shares with another
 * sample of the same case. With enough samples, that is the function with the loop. */
void bug_narrow(struct bug *bug, const struct bug *sample);

/* Appends "KIND in function file:line". */
void bug_headline(const struct bug *bug, struct buf *out);

/* Appends the stack, the sanitizer's report and the target's last output, all escaped. */
void bug_describe(const struct bug *bug, struct symbolizer *symbolizer, const struct crash *crash,
                  struct buf *out);

bool bug_names_a_hang(const char *name);
