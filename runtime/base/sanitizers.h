/* Functions of the sanitizers' libraries. Each is NULL unless the target has that sanitizer. */
#pragma once

#include <stddef.h>

#define IF_PRESENT extern __attribute__((weak, visibility("default")))

IF_PRESENT void __asan_init(void);
IF_PRESENT int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                                         void (*)(const volatile void *));
IF_PRESENT int __sanitizer_get_ownership(const volatile void *block);
IF_PRESENT size_t __sanitizer_get_allocated_size(const volatile void *block);
IF_PRESENT void __tsan_init(void);
IF_PRESENT void __msan_init(void);
IF_PRESENT void __msan_unpoison(const volatile void *bytes, size_t len);
