/* Breakpoints on the functions through which a target announces a bug without a signal: the one
 * that a sanitizer calls with all that it prints, and those that start a Rust or a Go panic.
 * They work whatever options the sanitizer has, and wherever standard error leads. Text that a
 * client makes the server print cannot pass for a report. Other programs get no breakpoints. */
#pragma once

#include "base/vec.h"
#include "binary/layout.h"

#include <sys/types.h>

enum { HOOK_CACHE_FILES = 1024 };

/* Where files have the functions. It is shared with later agents, so each file is read once. */
struct hook_cache {
    uint32_t count;
    struct hooked_file {
        uint64_t path_hash;
        bool is_rust;
        uint64_t print_offset; /* 0 if the file lacks the function */
        uint64_t raise_offset;
        uint64_t gopanic_offset;
    } files[HOOK_CACHE_FILES];
    bool saw_rust;
    bool saw_hooks; /* some file needs a breakpoint */
};

enum hook_event {
    HOOK_NOT_OURS,
    HOOK_NOTHING,
    HOOK_SANITIZER_PRINTS,
    HOOK_RUST_PANICS,
    HOOK_GO_PANICS
};

/* Starts zeroed but for `cache`. */
struct report_hooks {
    struct hook_cache *cache;
    VEC(struct report_hook {
        uint64_t address;
        uint8_t original; /* the byte that the breakpoint replaces */
        enum hook_event event;
    })
    placed; /* in any process, since children inherit them */
};

/* Sets the breakpoints that a process with this layout lacks. */
void hooks_place(struct report_hooks *hooks, pid_t process, const struct layout *layout);

/* For a thread that has stopped at a breakpoint. If that is one of these, it puts the thread back
 * at the function's entry, and hooks_step_over() must follow. Appends what a sanitizer prints. */
enum hook_event hooks_take_trap(struct report_hooks *hooks, pid_t thread, struct buf *printed);

/* Runs the function's first instruction, and leaves the thread stopped. */
void hooks_step_over(const struct report_hooks *hooks, pid_t thread);

enum sanitizer_text {
    SANITIZER_SAYS_NOTHING, /* that matters: a warning, say */
    SANITIZER_REPORTS,
    SANITIZER_REFUSES_MEMORY, /* it ends the process where malloc() would have returned NULL */
    SANITIZER_CHANGES_STATUS, /* of a process that was exiting anyway */
    SANITIZER_GIVES_UP,       /* it has failed itself, which says nothing about the target */
};

/* Judges one piece of what a sanitizer prints. */
enum sanitizer_text hooks_classify(struct view printed);
