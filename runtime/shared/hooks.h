/* What a program built with `backtalk cc` calls in the runtime. Built programs outlive releases,
 * so members are only ever added at the end, and a change of meaning needs a new symbol. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HOOKS_SYMBOL "backtalk_hooks_v1"

struct hooks {
    /* clang: a module's counters, and then its table of (PC, flags) pairs. */
    void (*add_counters)(uint8_t *begin, uint8_t *end);
    void (*add_pcs)(const uintptr_t *begin, const uintptr_t *end);

    /* gcc: a module whose blocks call `tracer`. Returns what to add to a PC for enter_block, or 0.
     */
    uintptr_t (*add_traced)(void (*tracer)(void));
    void (*enter_block)(uint32_t block);

    const bool *comparing; /* call the next two only while this is set */
    void (*compare_integers)(uintptr_t pc, unsigned width, bool constant, uint64_t a, uint64_t b);
    void (*compare_bytes)(uintptr_t pc, const void *a, size_t a_len, const void *b, size_t b_len);

    size_t (*flight)(int to, void *buf, size_t len, size_t cap);
    void (*state)(uint64_t state);
};

#define SAMPLING_SYMBOL "backtalk_sampling_v1"

/* Each comparison and store decrements `countdown`, and is a sample if that makes it negative. */
struct sampling_hooks {
    int32_t *countdown;
    void (*sample)(uintptr_t pc, uintptr_t write_end); /* with 0 for a comparison */
};
