#include "driver/foreign.h"

#include "driver/compare.h"
#include "driver/coverage.h"
#include "x86_64/probe.h"

#define THEIRS extern __attribute__((weak, visibility("default")))
#define CALLER ((uintptr_t)__builtin_return_address(0))

#define INTEGERS(name, type, constant)                                                             \
    static void name(type a, type b) {                                                             \
        if (UNLIKELY(comparing))                                                                   \
            compare_integers(CALLER, sizeof(type), constant, a, b);                                \
    }

INTEGERS(cmp1, uint8_t, false)
INTEGERS(cmp2, uint16_t, false)
INTEGERS(cmp4, uint32_t, false)
INTEGERS(cmp8, uint64_t, false)
INTEGERS(const_cmp1, uint8_t, true)
INTEGERS(const_cmp2, uint16_t, true)
INTEGERS(const_cmp4, uint32_t, true)
INTEGERS(const_cmp8, uint64_t, true)

/* `cases` holds their number, the operand's width in bits, and then the values. */
static void on_switch(uint64_t value, const uint64_t *cases) {
    for (uint64_t i = 0; UNLIKELY(comparing) && i < cases[0]; i++)
        compare_integers(CALLER + (i << 24), cases[1] / 8, true, cases[2 + i], value);
}

static void on_memcmp(uintptr_t pc, const void *a, const void *b, size_t len, int result) {
    if (comparing && result)
        compare_bytes(pc, a, len, b, len);
}

static void on_strncmp(uintptr_t pc, const char *a, const char *b, size_t limit, int result) {
    if (comparing && result)
        compare_strings(pc, a, b, limit);
}

static void on_strcmp(uintptr_t pc, const char *a, const char *b, int result) {
    on_strncmp(pc, a, b, SIZE_MAX, result);
}

/* Clang links in a sanitizer's library, in which these do nothing. They are inside the program, so
 * preloading does not replace them. */
#define EACH_HOOK(X)                                                                               \
    X(cov_8bit_counters_init, coverage_add_counters)                                               \
    X(cov_pcs_init, coverage_add_pcs)                                                              \
    X(cov_trace_cmp1, cmp1)                                                                        \
    X(cov_trace_cmp2, cmp2)                                                                        \
    X(cov_trace_cmp4, cmp4)                                                                        \
    X(cov_trace_cmp8, cmp8)                                                                        \
    X(cov_trace_const_cmp1, const_cmp1)                                                            \
    X(cov_trace_const_cmp2, const_cmp2)                                                            \
    X(cov_trace_const_cmp4, const_cmp4)                                                            \
    X(cov_trace_const_cmp8, const_cmp8)                                                            \
    X(cov_trace_switch, on_switch)                                                                 \
    X(weak_hook_memcmp, on_memcmp)                                                                 \
    X(weak_hook_strcmp, on_strcmp)                                                                 \
    X(weak_hook_strcasecmp, on_strcmp)                                                             \
    X(weak_hook_strncmp, on_strncmp)                                                               \
    X(weak_hook_strncasecmp, on_strncmp)

#define DECLARE(name, ours) THEIRS void __sanitizer_##name(void);
#define ENTRY(name, ours) {(uintptr_t)__sanitizer_##name, (uintptr_t)(ours)},

EACH_HOOK(DECLARE)
THEIRS void __sanitizer_cov_backtalk_counters_init(void);

void foreign_take_hooks(void) {
    /* The stub of `backtalk cc` has both names for one function, and its hooks must stay. */
    uintptr_t stubs = (uintptr_t)__sanitizer_cov_backtalk_counters_init;
    if (!__sanitizer_cov_8bit_counters_init ||
        (uintptr_t)__sanitizer_cov_8bit_counters_init == stubs)
        return;
    const struct { uintptr_t theirs, ours; } hooks[] = {EACH_HOOK(ENTRY)};
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (hooks[i].theirs)
            arch_redirect(hooks[i].theirs, hooks[i].ours);
}

THEIRS uint8_t *__afl_area_ptr;
THEIRS uint32_t __afl_final_loc;

/* Without AFL's shared memory, a program counts in a map of its own. The modes that number their
 * edges say how many there are, and the others hash them into 64 KB. */
void foreign_take_map(void) {
    if (!&__afl_area_ptr || !__afl_area_ptr)
        return;
    size_t len = &__afl_final_loc && __afl_final_loc ? __afl_final_loc + 1 : 1 << 16;
    coverage_add_map((uintptr_t)&__afl_area_ptr, __afl_area_ptr, len);
}
