/* The machine code of one file, for the questions that a stack raises. Each part is worked out when
 * it is first needed, and kept. */
#pragma once

#include "binary/frame_rule.h"

struct code;

/* NULL if the file is no x86-64 program or library. */
MUST_USE struct code *code_open(const char *path);
void code_free(struct code *code);

const struct image *code_image(const struct code *code);
struct calls *code_calls(struct code *code);

/* The function that holds the offset, or NULL. */
const struct function *code_function_at(struct code *code, uint64_t offset);

/* Where the instruction that holds the offset starts, or 0 if it lies in no function. */
uint32_t code_instruction_start(struct code *code, uint64_t offset);

struct call_site {
    bool is_call;
    uint32_t function;  /* the function of this file that it calls directly, or 0 */
    uint32_t link;      /* or else the linker's stub or the pointer that it goes through, or 0 */
    const char *import; /* the name behind that link, or NULL */
};

/* What the instruction that holds the offset calls, or jumps to. */
struct call_site code_call_at(struct code *code, uint64_t offset);

/* The offset of a jump by which the function leaves for another: for `callee` if there is such a
 * one. 0 if it has none. `callee` may be NULL, for a function that is not of this file. */
uint32_t code_find_tail_call(struct code *code, const struct function *function,
                             const struct function *callee);

/* Whether a call instruction may end just before the offset. */
bool code_follows_call(const struct code *code, uint64_t offset);

bool code_follows_system_call(const struct code *code, uint64_t offset);

struct frame_rule code_frame_rule(struct code *code, uint64_t offset);
