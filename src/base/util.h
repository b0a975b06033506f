/* Attributes and small macros that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_USE __attribute__((warn_unused_result))
#define NORETURN __attribute__((noreturn))
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define MIN(a, b) PICK_(a, <, b, __COUNTER__)
#define MAX(a, b) PICK_(a, >, b, __COUNTER__)
#define PICK_(a, op, b, id) PICK_ONCE_(a, op, b, id)
#define PICK_ONCE_(a, op, b, id)                                                                   \
    ({                                                                                             \
        __auto_type left##id = (a);                                                                \
        __auto_type right##id = (b);                                                               \
        left##id op right##id ? left##id : right##id;                                              \
    })

/* Aborts on a broken invariant, in every build type. Bad input gets a struct error instead. */
#define REQUIRE(condition)                                                                         \
    (__builtin_expect(!!(condition), 1) ? (void)0 : require_failed(#condition, __FILE__, __LINE__))

NORETURN void require_failed(const char *condition, const char *file, int line);

/* Allocation that aborts when memory runs out. Sizes from outside are bounded before they get
 * here. xcalloc and xrealloc check the multiplication. */
MUST_USE __attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
MUST_USE __attribute__((returns_nonnull)) void *xrealloc(void *old, size_t count, size_t size);
MUST_USE __attribute__((returns_nonnull)) char *xstrdup(const char *text);
MUST_USE __attribute__((returns_nonnull)) PRINTF(1, 2) char *xprintf(const char *format, ...);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
