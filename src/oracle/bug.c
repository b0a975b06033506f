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
    /* A fault this close to the stack pointer is the stack running out, as for ASan. */
    STACK_BELOW = 4096,
    STACK_ABOVE = 65536,
};

#define STACK_OVERFLOW "stack-overflow"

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
static bool hash_recursion(struct fault *fault, uint64_t *hash) {
    const struct stack *stack = &fault->stack;
    bool found = false;
    for (size_t i = next_own(stack, 0); i < stack->len; i = next_own(stack, i + 1)) {
        if (!found && occurrences(stack, i, i) > 2) {
            fault->top = i;
            *hash = 0;
            found = true;
        }
        if (found && occurrences(stack, i, i) == 3) /* true once for each function */
            *hash += hash_frame(&stack->frames[i], 0);
    }
    return found;
}

static bool canary_died(const struct fault *fault) {
    for (size_t i = 0; i < fault->top; i++) {
        const char *function = fault->stack.frames[i].function;
        if (function && strcmp(function, "__stack_chk_fail") == 0)
            return true;
    }
    return false;
}

static void make_name(const char *kind, uint64_t hash, char name[FINDING_NAME_MAX + 1]) {
    snprintf(name, FINDING_NAME_MAX + 1, "%s-%0*" PRIx64, kind, FINDING_ID_DIGITS,
             view_hash(view_of_text(kind), hash) >> (64 - 4 * FINDING_ID_DIGITS));
}

static bool stack_ran_out(const struct crash *crash) {
    uint64_t lowest = crash->registers[UNWIND_SP] - STACK_BELOW;
    return crash->signal == SIGSEGV && crash->registers[UNWIND_SP] > STACK_BELOW &&
           crash->fault_address - lowest < STACK_BELOW + STACK_ABOVE;
}

static void name_signal(struct fault *fault, int signal) {
    const char *name = sigabbrev_np(signal);
    snprintf(fault->kind, sizeof fault->kind, "%s%s", name ? "SIG" : "crash", name ? name : "");
}

void fault_identify(struct fault *fault, struct tracer *tracer, const struct result *result) {
    const struct crash *crash = result->crash;
    tracer_trace(tracer, crash, &fault->stack);
    fault->top = next_own(&fault->stack, 0);
    fault->sampled = result->outcome != OUTCOME_CRASHED;
    /* An overflow that reached the canary may or may not have reached the callers. */
    uint64_t hash = hash_from(&fault->stack, fault->top, canary_died(fault) ? 1 : GROUP_FRAMES);

    if (fault->sampled) {
        snprintf(fault->kind, sizeof fault->kind, "%s",
                 result->outcome == OUTCOME_HUNG ? "hang" : "out-of-memory");
    } else if (sanitizer_kind(crash->report, fault->kind)) {
        if (strcmp(fault->kind, STACK_OVERFLOW) == 0)
            hash_recursion(fault, &hash);
    } else if (stack_ran_out(crash) && (hash_recursion(fault, &hash) ||
                                        crash->fault_address < crash->registers[UNWIND_SP])) {
        snprintf(fault->kind, sizeof fault->kind, STACK_OVERFLOW);
    } else {
        name_signal(fault, crash->signal);
    }
    make_name(fault->kind, hash, fault->name);
}

/* The frame with which the named group starts, or SIZE_MAX. */
static size_t find_group(const struct fault *fault, const char *name) {
    if (strcmp(fault->name, name) == 0)
        return fault->top;
    if (!fault->sampled || strncmp(fault->kind, name, strlen(fault->kind)) != 0)
        return SIZE_MAX;
    const struct stack *stack = &fault->stack;
    for (size_t i = next_own(stack, 0); i < stack->len; i = next_own(stack, i + 1)) {
        char from_here[FINDING_NAME_MAX + 1];
        make_name(fault->kind, hash_from(stack, i, GROUP_FRAMES), from_here);
        if (strcmp(from_here, name) == 0)
            return i;
    }
    return SIZE_MAX;
}

bool fault_names_a_hang(const char *name) {
    return view_starts_with(view_of_text(name), view_of_text("hang-"));
}

bool fault_is(const struct fault *fault, const char *name) {
    return find_group(fault, name) != SIZE_MAX;
}

bool fault_adopt(struct fault *fault, const char *name) {
    size_t top = find_group(fault, name);
    if (top == SIZE_MAX)
        return false;
    fault->top = top;
    memmove(fault->name, name, strlen(name) + 1);
    return true;
}

void fault_narrow(struct fault *fault, const struct fault *sample) {
    const struct stack *stack = &fault->stack;
    for (size_t i = fault->top; i < stack->len; i = next_own(stack, i + 1)) {
        char name[FINDING_NAME_MAX + 1];
        make_name(fault->kind, hash_from(stack, i, GROUP_FRAMES), name);
        if (fault_is(sample, name)) {
            memcpy(fault->name, name, sizeof name);
            fault->top = i;
            return;
        }
    }
}

void fault_headline(const struct fault *fault, struct buf *out) {
    buf_add_text(out, fault->kind);
    if (fault->top == fault->stack.len)
        return;
    struct frame top = fault->stack.frames[fault->top];
    if (top.file)
        top.file = basename(top.file);
    buf_add_text(out, " in ");
    frame_format(&top, out);
}

void fault_describe(const struct fault *fault, struct tracer *tracer, const struct crash *crash,
                    struct buf *out) {
    if (!crash->report.len && (crash->signal == SIGSEGV || crash->signal == SIGBUS))
        buf_printf(out, "Address: 0x%" PRIx64 "\n\n", crash->fault_address);
    buf_add_text(out, fault->stack.len ? "Stack:\n" : "The stack could not be read.\n");
    stack_format(&fault->stack, out);
    if (crash->report.len) {
        buf_add_text(out, "\nThe sanitizer's report:\n");
        tracer_symbolise(tracer, crash, out);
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
