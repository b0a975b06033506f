/* Linked into every program and shared library that `backtalk cc` builds. It answers the calls
 * that the compiler inserts, and hands them on if the runtime is there. Each module has a copy of
 * its own, and so links without undefined references. */
#include "../shared/hooks.h"
#include "backtalk.h"

#include <dlfcn.h>
#include <stdlib.h>

#define UNLIKELY(condition) __builtin_expect(condition, 0)
#define CALLER ((uintptr_t)__builtin_return_address(0))

enum { LONGEST_OPERAND = 32 };

static const bool never;
static const bool *comparing = &never;
static const struct hooks *hooks;
static const struct sampling_hooks *sampling;
static int32_t idle_countdown;
static int32_t *countdown = &idle_countdown;
static bool has_counters;
static uintptr_t bias;
static char ubsan_options[1024];

/* Copies them, since a server may write its title over its environment. */
__attribute__((constructor(101))) static void backtalk_keep_ubsan_options(void) {
    const char *options = getenv("UBSAN_OPTIONS");
    size_t len = 0;
    while (options && options[len])
        len++;
    for (size_t i = 0; len < sizeof ubsan_options && i < len; i++)
        ubsan_options[i] = options[i];
}

/* Runs before the module's own constructors, apart from the one that registers clang's counters. */
/* Coverage leaves out this file's functions by their names. */
__attribute__((constructor(101))) static void backtalk_attach(void) {
    if (hooks)
        return;
    hooks = dlsym(RTLD_DEFAULT, HOOKS_SYMBOL);
    sampling = dlsym(RTLD_DEFAULT, SAMPLING_SYMBOL);
    if (hooks)
        comparing = hooks->comparing;
    if (sampling)
        countdown = sampling->countdown;
    else
        dlerror(); /* leave no error for the program to find */
}

/* A library that another compiler has linked has no copy, and borrows these from its program. */
#pragma GCC visibility push(protected)

void __sanitizer_cov_8bit_counters_init(uint8_t *begin, uint8_t *end) {
    backtalk_attach();
    has_counters = true;
    if (hooks)
        hooks->add_counters(begin, end);
}

/* By this the runtime tells these functions from a sanitizer's empty ones, which it replaces. */
void __sanitizer_cov_backtalk_counters_init(uint8_t *begin, uint8_t *end)
    __attribute__((alias("__sanitizer_cov_8bit_counters_init")));

void __sanitizer_cov_pcs_init(const uintptr_t *begin, const uintptr_t *end) {
    if (hooks)
        hooks->add_pcs(begin, end);
}

void __sanitizer_cov_trace_pc(void) {
    if (bias)
        hooks->enter_block((uint32_t)(CALLER + bias));
}

__attribute__((constructor(102))) static void backtalk_start_tracing(void) {
    if (hooks && !has_counters)
        bias = hooks->add_traced(__sanitizer_cov_trace_pc);
}

/* The calls for stores and comparisons are many. Each counts down, and mostly returns at once. */

static void backtalk_sample(uintptr_t pc, uintptr_t write_end) {
    if (sampling)
        sampling->sample(pc, write_end);
    else
        idle_countdown = INT32_MAX;
}

#define STORE(size)                                                                                \
    void __sanitizer_cov_store##size(void *address) {                                              \
        if (UNLIKELY(--*countdown < 0))                                                            \
            backtalk_sample(CALLER, (uintptr_t)address + (size));                                  \
    }

STORE(1)
STORE(2)
STORE(4)
STORE(8)
STORE(16)

__attribute__((noinline)) static void backtalk_compare(uintptr_t pc, unsigned width, bool constant,
                                                       uint64_t a, uint64_t b) {
    if (*countdown < 0)
        backtalk_sample(pc, 0);
    if (*comparing)
        hooks->compare_integers(pc, width, constant, a, b);
}

#define COMPARISON(name, type, constant)                                                           \
    void __sanitizer_cov_trace_##name(type a, type b) {                                            \
        if (UNLIKELY(--*countdown < 0 || *comparing))                                              \
            backtalk_compare(CALLER, sizeof(type), constant, a, b);                                \
    }

COMPARISON(cmp1, uint8_t, false)
COMPARISON(cmp2, uint16_t, false)
COMPARISON(cmp4, uint32_t, false)
COMPARISON(cmp8, uint64_t, false)
COMPARISON(const_cmp1, uint8_t, true)
COMPARISON(const_cmp2, uint16_t, true)
COMPARISON(const_cmp4, uint32_t, true)
COMPARISON(const_cmp8, uint64_t, true)

/* gcc traces floating point too, which messages rarely hold as it is. */
void __sanitizer_cov_trace_cmpf(float a, float b) {
    (void)a, (void)b;
}

void __sanitizer_cov_trace_cmpd(double a, double b) {
    (void)a, (void)b;
}

/* `cases` holds their number, the operand's width in bits, and then the values. */
void __sanitizer_cov_trace_switch(uint64_t value, const uint64_t *cases) {
    if (UNLIKELY(--*countdown < 0))
        backtalk_sample(CALLER, 0);
    if (UNLIKELY(*comparing))
        for (uint64_t i = 0; i < cases[0]; i++)
            hooks->compare_integers(CALLER + (i << 24), (unsigned)cases[1] / 8, true, cases[2 + i],
                                    value);
}

#pragma GCC visibility pop

/* A sanitizer compares strings itself, where the runtime cannot see it, and then calls these. */
static void backtalk_compare_strings(void *pc, const char *a, const char *b, size_t limit) {
    if (!*comparing)
        return;
    size_t a_len = 0, b_len = 0;
    while (a_len < limit && a_len < LONGEST_OPERAND && a[a_len])
        a_len++;
    while (b_len < limit && b_len < LONGEST_OPERAND && b[b_len])
        b_len++;
    hooks->compare_bytes((uintptr_t)pc, a, a_len, b, b_len);
}

#pragma GCC visibility push(default)

void __sanitizer_weak_hook_memcmp(void *pc, const void *a, const void *b, size_t len, int result) {
    if (*comparing && result)
        hooks->compare_bytes((uintptr_t)pc, a, len, b, len);
}

void __sanitizer_weak_hook_strcmp(void *pc, const char *a, const char *b, int result) {
    if (result)
        backtalk_compare_strings(pc, a, b, SIZE_MAX);
}

void __sanitizer_weak_hook_strncmp(void *pc, const char *a, const char *b, size_t len, int result) {
    if (result)
        backtalk_compare_strings(pc, a, b, len);
}

void __sanitizer_weak_hook_strcasecmp(void *pc, const char *a, const char *b, int result)
    __attribute__((alias("__sanitizer_weak_hook_strcmp")));
void __sanitizer_weak_hook_strncasecmp(void *pc, const char *a, const char *b, size_t len,
                                       int result)
    __attribute__((alias("__sanitizer_weak_hook_strncmp")));

/* gcc's UBSan reads its options from /proc/self/environ only at its first report, which a server
 * that has changed its user or its root can no longer do. A program's own function goes first. */
__attribute__((weak)) const char *__ubsan_default_options(void) {
    return ubsan_options;
}

#pragma GCC visibility pop

size_t backtalk_flight(enum backtalk_peer to, void *buf, size_t len, size_t cap) {
    return hooks ? hooks->flight((int)to, buf, len, cap) : len;
}

void backtalk_state(uint64_t state) {
    if (hooks)
        hooks->state(state);
}
