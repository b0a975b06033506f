#include "oracle/blame.h"

#include "base/text.h"
#include "binary/code.h"

enum {
    MAX_HELPERS = 12,
    /* A function that never returns and has more ways out than this is a main loop or a session. */
    HELPER_MAX_STOPS = 3,
    REPORTER_MAX_BRANCHES = 2,
    /* Frames of the C library beneath abort(), where that is linked in: raise() and its like. */
    SIGNALLING_FRAMES = 3,
    ANY_MEMORY = OWN_STACK | OWN_GLOBAL | OWN_FIXED_BLOCK | OWN_STATE | OWN_CONSTANT,
};

/* The C library's functions that abort when they find memory corrupted. */
#define CHECKS_MEMORY "@(*_chk|__stack_chk_fail|free|?(re|[mc])alloc|str?(n)dup|_Z@(n[wa]|d[la])*)"

static struct code *code_of(const struct stack_frame *frame) {
    return frame->symbols ? symbols_code(frame->symbols) : NULL;
}

static struct call_site call_of(const struct stack_frame *frame) {
    struct code *code = code_of(frame);
    return code ? code_call_at(code, frame->offset) : (struct call_site){0};
}

static unsigned memory_of(const char *kind, bool writes) {
    if (text_matches(kind, "*stack-@(buffer|use)-*"))
        return OWN_STACK;
    if (text_matches(kind, "global-*"))
        return OWN_GLOBAL;
    /* A function that copies into a block of the right size may still read past its source. */
    if (text_matches(kind, "heap-buffer-overflow") && writes)
        return OWN_FIXED_BLOCK | OWN_SIZED_BLOCK | OWN_STATE;
    if (text_matches(kind, "heap-*"))
        return OWN_FIXED_BLOCK | OWN_STATE;
    return ANY_MEMORY;
}

struct failure blame_classify(const char *kind, struct view report, const struct stack *stack) {
    size_t first = stack_next_own(stack, 0);
    if (text_matches(kind, "panic"))
        return (struct failure){FAILURE_PANIC};
    if (text_matches(
            kind, "@(deadlock|out-of-memory|allocation-size-too-big|calloc-overflow|mutex-*|lock-*|"
                  "@(memory|descriptor)-leak|memory-before-login|uninitialized-reply)"))
        return (struct failure){FAILURE_DEMAND};
    if (text_matches(kind, "@(SIGABRT|SIGILL|SIGTRAP|server-exit)") &&
        (first == stack->len ||
         !text_matches(call_of(&stack->frames[first]).import, CHECKS_MEMORY)))
        return (struct failure){FAILURE_STOP};
    bool writes = view_find(report, view_of_text("\nWRITE ")) != SIZE_MAX;
    return (struct failure){FAILURE_ACCESS, memory_of(kind, writes), writes};
}

static bool is_inlined(const struct stack_frame *frame) {
    return frame->location->caller;
}

/* An inlined function has no return to look for, but one that tests nothing must have stopped. */
static bool always_stops(const struct routine *routine, struct failure failure) {
    return (routine->never_returns && routine->stops <= HELPER_MAX_STOPS) ||
           (failure.manner == FAILURE_STOP && routine->is_small && !routine->branches);
}

static bool uses_own_memory(const struct routine *routine, struct failure failure) {
    return routine->own_memory & failure.memory || (routine->allocates && routine->frees);
}

/* Some programs end by logging a message and storing to NULL. */
static bool crashes_on_purpose(const struct routine *routine, const struct routine *caller) {
    return routine->own_memory & OWN_CONSTANT && !routine->branches && !routine->parses &&
           caller->hands_text;
}

/* It is handed a fixed text, such as a failed assertion's, and has no check of its own. It may
 * still ask how to report, or whether it is reporting already. */
static bool only_reports(const struct routine *routine, const struct routine *caller) {
    return caller->hands_text && routine->takes_arguments && !routine->tests_data &&
           !routine->parses && routine->branches <= REPORTER_MAX_BRANCHES;
}

/* Whether a function that may stop the program does so on its caller's word, and not by a rule of
 * its own. */
static bool checks_for_caller(const struct stack_frame *frame, const struct routine *routine,
                              const struct routine *caller) {
    if (!routine->takes_arguments)
        return false;
    /* A compiler may count the caller's comparison and message to the function that it has inlined.
     */
    if (is_inlined(frame) && routine->is_small && routine->takes_number_first &&
        (routine->takes_text || !routine->hands_text))
        return true;
    if (routine->parses)
        return false;
    bool passes_message_on = !is_inlined(frame) && caller->hands_text && !routine->hands_text &&
                             routine->stops <= HELPER_MAX_STOPS;
    return passes_message_on ||
           (routine->is_small && (routine->allocates || !routine->knows_limit));
}

static bool acts_as_helper(struct symbolizer *symbolizer, const struct stack_frame *frame,
                           const struct stack_frame *caller, struct failure failure) {
    struct routine routine = symbolizer_study(symbolizer, frame);
    struct routine calling = symbolizer_study(symbolizer, caller);
    if (failure.manner == FAILURE_PANIC)
        return always_stops(&routine, failure) && routine.takes_arguments;
    /* A formatter reads where its caller's arguments point, but must bound its writes itself. */
    if ((routine.is_variadic && !failure.writes) ||
        (failure.manner == FAILURE_STOP && calling.is_variadic))
        return true;
    switch (failure.manner) {
    case FAILURE_STOP:
        return always_stops(&routine, failure) ||
               (!is_inlined(frame) && only_reports(&routine, &calling)) ||
               checks_for_caller(frame, &routine, &calling);
    case FAILURE_DEMAND:
        return (routine.is_small || (routine.allocates && routine.takes_arguments)) &&
               !routine.parses;
    default:
        if (!routine.is_small || !routine.takes_arguments)
            return false;
        return crashes_on_purpose(&routine, &calling) ||
               (!routine.parses && !uses_own_memory(&routine, failure));
    }
}

static bool is_called_by_name(const struct stack_frame *frame, const struct stack_frame *caller) {
    if (is_inlined(frame))
        return true;
    struct call_site call = call_of(caller);
    return call.function || call.link;
}

/* Of the functions that are called through a pointer, a command's handler is nobody's helper, but a
 * hook for fatal errors is everybody's. */
static bool is_shared(struct symbolizer *symbolizer, const struct stack_frame *frame,
                      const struct stack_frame *caller, struct failure failure) {
    if (is_called_by_name(frame, caller))
        return symbolizer_has_other_callers(symbolizer, frame, caller);
    struct routine routine = symbolizer_study(symbolizer, frame);
    return failure.manner == FAILURE_STOP && routine.takes_arguments &&
           always_stops(&routine, failure) && symbolizer_study(symbolizer, caller).hands_text;
}

/* In a static program, memcpy() and its like are reached through a stub that picks the version for
 * the processor. */
static bool is_linked_in_library(const struct stack_frame *caller) {
    struct call_site call = call_of(caller);
    return call.link && !call.import;
}

/* Where abort() is linked in, it is the first function above the signal that never returns. */
static size_t skip_signalling(struct symbolizer *symbolizer, const struct stack *stack) {
    if (!stack->frames[0].own || call_of(&stack->frames[0]).is_call)
        return stack_next_own(stack, 0);
    struct code *code = code_of(&stack->frames[0]);
    bool after_system_call = code && code_follows_system_call(code, stack->frames[0].offset);
    for (size_t i = 0; after_system_call && i <= SIGNALLING_FRAMES && i < stack->len; i++)
        if (symbolizer_study(symbolizer, &stack->frames[i]).never_returns)
            return i;
    return 0;
}

static bool only_stops(struct symbolizer *symbolizer, const struct stack_frame *frame) {
    struct routine routine = symbolizer_study(symbolizer, frame);
    return routine.is_small && !routine.branches && routine.stops;
}

/* gcc splits a function in two, so that one part calls the other from a line that means nothing. */
static size_t innermost_part(const struct stack *stack, size_t at) {
    while (at > 0 && at < stack->len && stack->frames[at].function &&
           stack->frames[at - 1].function &&
           strcmp(stack->frames[at].location->symbol, stack->frames[at - 1].location->symbol) == 0)
        at--;
    return at;
}

/* Whether the frame's function is told where a check has failed, and only reports that. */
static bool reports_failed_check(struct symbolizer *symbolizer, const struct stack_frame *frame,
                                 const struct stack_frame *caller) {
    struct routine routine = symbolizer_study(symbolizer, frame);
    struct routine calling = symbolizer_study(symbolizer, caller);
    return !is_inlined(frame) && calling.hands_source_name &&
           (only_reports(&routine, &calling) ||
            (routine.never_returns && routine.stops <= HELPER_MAX_STOPS)) &&
           symbolizer_has_other_callers(symbolizer, frame, caller);
}

void blame_first_fault(struct symbolizer *symbolizer, struct stack *stack,
                       struct failure *failure) {
    size_t at = stack_next_own(stack, stack_next_own(stack, 0) + 1);
    for (size_t depth = 0; failure->manner == FAILURE_ACCESS && depth < MAX_HELPERS; depth++) {
        size_t next = stack_next_own(stack, at + 1);
        if (next >= stack->len)
            return;
        if (reports_failed_check(symbolizer, &stack->frames[at], &stack->frames[next])) {
            for (struct stack_frame *frame = stack->frames; frame < stack->frames + at; frame++) {
                frame->disowned |= frame->own;
                frame->own = false;
            }
            *failure = (struct failure){FAILURE_STOP};
        }
        at = next;
    }
}

/* Of the run of frames that act as helpers, the outermost shared one is the last to be passed over:
 * a function with a single caller is as particular as that caller. If none is shared, only those
 * that do nothing but stop are passed over. */
size_t blame_find(struct symbolizer *symbolizer, const struct stack *stack,
                  struct failure failure) {
    size_t blamed = stack_next_own(stack, 0);
    if (blamed < stack->len && failure.manner == FAILURE_STOP)
        blamed = skip_signalling(symbolizer, stack);
    bool any_shared = false;
    for (size_t at = blamed, depth = 0; at < stack->len && depth < MAX_HELPERS; depth++) {
        size_t next = stack_next_own(stack, at + 1);
        if (next == stack->len)
            break;
        const struct stack_frame *frame = &stack->frames[at], *caller = &stack->frames[next];
        bool is_library = at == 0 && !is_inlined(frame) && is_linked_in_library(caller);
        if (!is_library && !acts_as_helper(symbolizer, frame, caller, failure))
            break;
        if (is_library || is_shared(symbolizer, frame, caller, failure)) {
            any_shared = true;
            blamed = next;
        } else if (!any_shared && blamed == at && failure.manner == FAILURE_STOP &&
                   is_called_by_name(frame, caller) && only_stops(symbolizer, frame)) {
            blamed = next;
        }
        at = next;
    }
    return innermost_part(stack, blamed);
}
