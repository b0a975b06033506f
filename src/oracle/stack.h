/* Turns a crash's registers, memory and sanitizer report into frames with names. */
#pragma once

#include "exec/result.h"

enum { STACK_MAX_FRAMES = 96 };

/* The texts last as long as the symbolizer, and may be any bytes. */
#define stack_frame frame /* until every user has the new name */
struct stack_frame {
    const char *function; /* NULL without a symbol */
    const char *file;     /* NULL without DWARF */
    unsigned line;
    const char *module; /* NULL for an address outside every file, which is then the offset */
    uint64_t offset;
    bool own; /* the target's code: not the C library's, a sanitizer's or Backtalk's */
};

struct stack {
    struct frame frames[STACK_MAX_FRAMES]; /* innermost first, inlined functions too */
    size_t len;
};

/* Holds the files that stacks ran through, so that each address is symbolised once. */
struct symbolizer;

MUST_USE struct symbolizer *symbolizer_new(void);
void symbolizer_free(struct symbolizer *symbolizer);

/* The stack ends where it stops making sense. */
void symbolizer_stack(struct symbolizer *symbolizer, const struct crash *crash,
                      struct stack *stack);

/* Appends the sanitizer's report, escaped, with names in place of its addresses. */
void symbolizer_report(struct symbolizer *symbolizer, const struct crash *crash, struct buf *out);

/* Appends a line for each frame, escaped. */
void stack_format(const struct stack *stack, struct buf *out);

/* Appends `function file:line`, or as much of it as is known, escaped. */
void frame_format(const struct frame *frame, struct buf *out);
