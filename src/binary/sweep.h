/* Decodes functions from their first byte to their last, and notes where control can leave the
 * straight line. flow.c makes blocks of that. */
#pragma once

#include "binary/calls.h"
#include "binary/instruction.h"

enum sweep_mark { MARK_INSTRUCTION = 1, MARK_LEADER = 2 };

enum exit_kind {
    EXIT_STOP, /* a return, a trap, or a jump to who knows where */
    EXIT_JUMP,
    EXIT_BRANCH,
    EXIT_TABLE,
};

struct exit {
    uint32_t offset; /* of the instruction */
    uint32_t end;
    enum exit_kind kind;
    uint32_t target;         /* for EXIT_JUMP and EXIT_BRANCH */
    struct jump_table table; /* for EXIT_TABLE */
    uint32_t comparison;     /* the offset of a `cmp` right before it, or 0 */
    bool prefixed;
};

struct sweep {
    const struct image *image;
    struct calls calls;
    uint8_t *marks;         /* for each byte of the code */
    VEC(struct exit) exits; /* in the order of the functions */
    struct map referenced;  /* data that code points at, where any table before it must end */
};

void sweep_init(struct sweep *sweep, const struct image *image);
void sweep_free(struct sweep *sweep);

/* Marks the instructions, and as leaders the first one and each after an exit and its padding.
 * Returns false, having noted nothing, if the bytes are not all code. */
MUST_USE bool sweep_function(struct sweep *sweep, const struct function *function);
