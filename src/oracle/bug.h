/* What went wrong in a target, and the group that it belongs to.
 *
 * A group is a kind and the top functions of the target's own code. Its name, such as
 * SIGSEGV-0123456789ab, holds no path, line or address, so it outlasts a rebuild. */
#pragma once

#include "oracle/sanitizer_report.h"
#include "oracle/stack.h"
#include "store/finding.h"

struct fault {
    char kind[KIND_MAX + 1];
    char name[FINDING_NAME_MAX + 1];
    /* A hang or runaway memory: the stack is of a chance moment, somewhere in or below the loop. */
    bool sampled;
    size_t top; /* the frame that the group starts with; stack.len if there is none */
    struct stack stack;
};

/* Takes a result that has a crash. The fault borrows from the tracer. */
void fault_identify(struct fault *fault, struct tracer *tracer, const struct result *result);

/* Whether the fault is of the named group. A sampled one is if it lies in or below that loop. */
bool fault_is(const struct fault *fault, const char *name);

/* The same, and if so the fault takes that name. */
bool fault_adopt(struct fault *fault, const char *name);

/* Moves a sampled fault's group outwards to the innermost function that it shares with another
 * sample of the same case. With enough samples, that is the function with the loop. */
void fault_narrow(struct fault *fault, const struct fault *sample);

/* Appends "KIND in function file:line". */
void fault_headline(const struct fault *fault, struct buf *out);

/* Appends the stack, the sanitizer's report and the target's last output, all escaped. */
void fault_describe(const struct fault *fault, struct tracer *tracer, const struct crash *crash,
                    struct buf *out);

bool fault_names_a_hang(const char *name);
