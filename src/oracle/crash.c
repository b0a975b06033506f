/* A fatal signal or a sanitizer's report, in any thread or process of the target. */
#include "binary/unwind.h"
#include "oracle/oracle.h"

#include <signal.h>
#include <stdio.h>

#define STACK_OVERFLOW "stack-overflow"

/* A fault this close to the stack pointer is the stack running out, as for ASan. */
enum { STACK_BELOW = 4096, STACK_ABOVE = 65536 };

static bool is_near_stack_pointer(const struct crash *crash) {
    uint64_t lowest = crash->registers[UNWIND_SP] - STACK_BELOW;
    return crash->signal == SIGSEGV && crash->registers[UNWIND_SP] > STACK_BELOW &&
           crash->fault_address - lowest < STACK_BELOW + STACK_ABOVE;
}

static bool identify_stack_overflow(const struct crash *crash, struct symbolizer *symbolizer,
                                    struct bug *bug) {
    snprintf(bug->kind, sizeof bug->kind, STACK_OVERFLOW);
    return bug_locate_recursion(bug, symbolizer, crash) ||
           crash->fault_address < crash->registers[UNWIND_SP];
}

static void identify(const struct observation *seen, struct symbolizer *symbolizer,
                     struct bug *bug) {
    const struct crash *crash = seen->result->crash;
    if (sanitizer_kind(crash->report, bug->kind)) {
        if (strcmp(bug->kind, STACK_OVERFLOW) == 0)
            bug_locate_recursion(bug, symbolizer, crash);
        else
            bug_locate(bug, symbolizer, crash);
    } else if (!is_near_stack_pointer(crash) || !identify_stack_overflow(crash, symbolizer, bug)) {
        const char *signal = sigabbrev_np(crash->signal);
        snprintf(bug->kind, sizeof bug->kind, "%s%s", signal ? "SIG" : "crash", signal ?: "");
        bug_locate(bug, symbolizer, crash);
    }
}

const struct oracle oracle_crash = {
    .name = "crash", .outcome = OUTCOME_CRASHED, .identify = identify};
