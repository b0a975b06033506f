#include "oracle/bug.h"

#include "base/text.h"
#include "binary/unwind.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

enum {
    GROUP_FRAMES = 3,
    OUTPUT_LINES = 20,
    OUTPUT_BYTES = 4096,
};

static uint64_t hash_frame(const struct frame *frame, uint64_t hash) {
    return view_hash(frame->function ? view_of_text(frame->function)
                                     : view_of(&frame->offset, sizeof frame->offset),
                     hash);
}

static size_t next_own(const struct stack *stack, size_t from) {
    while (from < stack->len && !stack->frames[from].own)
        from++;
    return from;
}

/* A function that calls itself counts once, so that the depth of recursion does not matter. */
static uint64_t hash_from(const struct stack *stack, size_t top, size_t frames) {
    uint64_t hash = 0, last = 0;
    for (size_t i = top; i < stack->len && frames > 0; i = next_own(stack, i + 1)) {
        uint64_t one = hash_frame(&stack->frames[i], 0);
        if (one != last) {
            hash = hash_frame(&stack->frames[i], hash);
            frames--;
        }
        last = one;
    }
    return hash;
}

static size_t occurrences(const struct stack *stack, size_t from, size_t of) {
    size_t count = 0;
    uint64_t wanted = hash_frame(&stack->frames[of], 0);
    for (size_t i = from; i < stack->len; i++)
        count += stack->frames[i].own && hash_frame(&stack->frames[i], 0) == wanted;
    return count;
}

/* The stack may run out anywhere in a cycle of calls or below it, so the group is the set of
 * functions that recur. False if none does. */
static bool hash_recursion(struct bug *bug, uint64_t *hash) {
    const struct stack *stack = &bug->stack;
    bool found = false;
    for (size_t i = next_own(stack, 0); i < stack->len; i = next_own(stack, i + 1)) {
        if (!found && occurrences(stack, i, i) > 2) {
            bug->top = i;
            *hash = 0;
            found = true;
        }
        if (found && occurrences(stack, i, i) == 3) /* true once for each function */
            *hash += hash_frame(&stack->frames[i], 0);
    }
    return found;
}

static bool canary_died(const struct bug *bug) {
    for (size_t i = 0; i < bug->top; i++) {
        const char *function = bug->stack.frames[i].function;
        if (function && strcmp(function, "__stack_chk_fail") == 0)
            return true;
    }
    return false;
}

static void make_name(const char *kind, uint64_t hash, char name[FINDING_NAME_MAX + 1]) {
    snprintf(name, FINDING_NAME_MAX + 1, "%s-%0*" PRIx64, kind, FINDING_ID_DIGITS,
             view_hash(view_of_text(kind), hash) >> (64 - 4 * FINDING_ID_DIGITS));
}

void bug_name_by(struct bug *bug, struct view signature) {
    make_name(bug->kind, view_hash(signature, 0), bug->name);
}

void bug_locate(struct bug *bug, struct symbolizer *symbolizer, const struct crash *crash) {
    symbolizer_stack(symbolizer, crash, &bug->stack);
    bug->top = next_own(&bug->stack, 0);
    /* An overflow that reached the canary may or may not have reached the callers. */
    make_name(bug->kind, hash_from(&bug->stack, bug->top, canary_died(bug) ? 1 : GROUP_FRAMES),
              bug->name);
}

void bug_locate_sample(struct bug *bug, struct symbolizer *symbolizer, const struct crash *crash) {
    bug_locate(bug, symbolizer, crash);
    bug->sampled = true;
}

bool bug_locate_recursion(struct bug *bug, struct symbolizer *symbolizer,
                          const struct crash *crash) {
    bug_locate(bug, symbolizer, crash);
    uint64_t hash;
    bool recurs = hash_recursion(bug, &hash);
    if (recurs)
        make_name(bug->kind, hash, bug->name);
    return recurs;
}

/* The frame with which the named group starts, or SIZE_MAX. */
static size_t find_group(const struct bug *bug, const char *name) {
    if (strcmp(bug->name, name) == 0)
        return bug->top;
    if (!bug->sampled || strncmp(bug->kind, name, strlen(bug->kind)) != 0)
        return SIZE_MAX;
    const struct stack *stack = &bug->stack;
    for (size_t i = next_own(stack, 0); i < stack->len; i = next_own(stack, i + 1)) {
        char from_here[FINDING_NAME_MAX + 1];
        make_name(bug->kind, hash_from(stack, i, GROUP_FRAMES), from_here);
        if (strcmp(from_here, name) == 0)
            return i;
    }
    return SIZE_MAX;
}

bool bug_names_a_hang(const char *name) {
    return view_starts_with(view_of_text(name), view_of_text("hang-"));
}

bool bug_is(const struct bug *bug, const char *name) {
    return find_group(bug, name) != SIZE_MAX;
}

bool bug_is_finding(const struct bug *bug, const char *name, const json_t *facts) {
    (void)facts;
    return bug_is(bug, name);
}

bool bug_adopt(struct bug *bug, const char *name) {
    size_t top = find_group(bug, name);
    if (top == SIZE_MAX)
        return false;
    bug->top = top;
    memmove(bug->name, name, strlen(name) + 1);
    return true;
}

void bug_narrow(struct bug *bug, const struct bug *sample) {
    const struct stack *stack = &bug->stack;
    for (size_t i = bug->top; i < stack->len; i = next_own(stack, i + 1)) {
        char name[FINDING_NAME_MAX + 1];
        make_name(bug->kind, hash_from(stack, i, GROUP_FRAMES), name);
        if (bug_is(sample, name)) {
            memcpy(bug->name, name, sizeof name);
            bug->top = i;
            return;
        }
    }
}

void bug_headline(const struct bug *bug, struct buf *out) {
    buf_add_text(out, bug->kind);
    if (bug->top == bug->stack.len)
        return;
    struct frame top = bug->stack.frames[bug->top];
    if (top.file)
        top.file = basename(top.file);
    buf_add_text(out, " in ");
    frame_format(&top, out);
}

void bug_describe(const struct bug *bug, struct symbolizer *symbolizer, const struct crash *crash,
                  struct buf *out) {
    if (!crash->report.len && (crash->signal == SIGSEGV || crash->signal == SIGBUS))
        buf_printf(out, "Address: 0x%" PRIx64 "\n\n", crash->fault_address);
    buf_add_text(out, bug->stack.len ? "Stack:\n" : "The stack could not be read.\n");
    stack_format(&bug->stack, out);
    if (crash->report.len) {
        buf_add_text(out, "\nThe sanitizer's report:\n");
        symbolizer_report(symbolizer, crash, out);
    }
    struct view output = text_tail(crash->output, OUTPUT_LINES);
    output = view_slice(output, output.len - MIN(output.len, (size_t)OUTPUT_BYTES), SIZE_MAX);
    if (output.len)
        buf_add_text(out, "\nThe target's last output:\n");
    for (struct view line; text_next_line(&output, &line);) {
        buf_add_text(out, "    ");
        text_escape(out, line);
        buf_add_byte(out, '\n');
    }
}
