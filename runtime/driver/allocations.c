#include "driver/allocations.h"

#include "base/sanitizers.h"
#include "driver/injection.h"
#include "driver/notices.h"
#include "driver/programs.h"
#include "driver/sanitizer_malloc.h"
#include "driver/sites.h"
#include "model/process.h"
#include "model/task.h"

#include <malloc.h>
#include <stdlib.h>

enum {
    MOST_FILLED = 1 << 20, /* of one block */
    ASAN_FILL = 0xbe,
    BLOCK_ALIGN = 16, /* of glibc */
    LEAST_BLOCK = 32,
    /* A task that is further than this from the top of its stack may be on one of its own making,
     * with other data right below. */
    DEEPEST_FILLED_CALL = 256 << 10,
};

extern void *__libc_stack_end;
extern __typeof__(malloc) __libc_malloc;

KEPT_ARRAY struct heap_event heap_log[HEAP_LOG_EVENTS];
uint32_t heap_event_count;
int64_t heap_size;
static bool lost_track;

#define EACH_FUNCTION(X)                                                                           \
    X(malloc)                                                                                      \
    X(calloc)                                                                                      \
    X(realloc)                                                                                     \
    X(free)                                                                                        \
    X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) X(malloc_usable_size)

#define DECLARE(name) __typeof__(name) *(name);
#define RESOLVE(name) next.name = (__typeof__(name) *)programs_find_next(#name);

static PER_PROCESS struct { EACH_FUNCTION(DECLARE) } next;

void allocations_find_next(void) {
    EACH_FUNCTION(RESOLVE)
}

/* The loader allocates before any constructor has run. An older dlsym() calls calloc(), and does
 * without if that fails. */
static bool resolve(void) {
    static PER_PROCESS bool began;
    if (began)
        return false;
    began = true;
    allocations_find_next();
    return true;
}

#define HAS_NEXT(name) (!UNLIKELY(!next.name) || resolve())

/* What another process than the server loses, it mostly takes with it when it exits. */
static bool is_logging(void) {
    enum {
        OF_ANY_PROCESS = 1U << CHANNEL_MONITOR_FILL | 1U << CHANNEL_MONITOR_ALLOCATION,
        OF_SERVER = 1U << CHANNEL_MONITOR_LOST_BLOCKS | 1U << CHANNEL_MONITOR_KEPT_BLOCKS |
                    1U << CHANNEL_MONITOR_HEAP_SIZE,
    };
    return driven() && (channel->setup.monitors & OF_ANY_PROCESS ||
                        (channel->setup.monitors & OF_SERVER && self == group_server()));
}

/* A sanitizer should see its caller and not us, so each function ends in a tail call for it. */
static bool intercepts(void) {
    return is_logging() && !__asan_init && !__msan_init;
}

/* What the block takes from glibc's heap, or would without AddressSanitizer. */
static size_t size_of(const void *block) {
    if (!__asan_init)
        return next.malloc_usable_size((void *)block) + sizeof(size_t);
    if (!__sanitizer_get_ownership(block))
        return 0;
    size_t size = __sanitizer_get_allocated_size(block) + sizeof(size_t);
    return max((size + BLOCK_ALIGN - 1) / BLOCK_ALIGN * BLOCK_ALIGN, LEAST_BLOCK);
}

static void log_event(const void *block, uint32_t size, uint32_t site) {
    if (UNLIKELY(monitor_is_on(CHANNEL_MONITOR_HEAP_SIZE)) && self == group_server())
        heap_size += (size == HEAP_FREED ? -1 : 1) * (int64_t)size_of(block);
    struct heap_event event = {(uintptr_t)block, size, site};
    if (self != group_server()) /* its addresses mean other blocks, so it only takes a serial */
        event = (struct heap_event){.size = HEAP_FREED};
    if (heap_event_count < HEAP_LOG_EVENTS)
        heap_log[heap_event_count] = event;
    heap_event_count++;
}

static uint8_t fill_for(uint32_t serial) {
    return serial < channel->setup.aim.serial ? channel->setup.aim.fill : CHANNEL_FIRST_FILL;
}

__attribute__((noinline)) static void post_place(size_t size) {
    struct registers registers = {0};
    registers_capture(&registers);
    notice_post(&(struct notice_draft){CHANNEL_MONITOR_ALLOCATION, {size}, .place = &registers});
}

static void log_block(const void *block, size_t size, const uintptr_t *caller) {
    lost_track |= size >= HEAP_FREED;
    log_event(block, size, hash_mix(site_of(caller), *caller));
    if (monitor_is_on(CHANNEL_MONITOR_ALLOCATION) && heap_event_count == channel->setup.aim.serial)
        post_place(size);
}

/* `defined` is how many of the block's first bytes are not fresh. The slack is filled too, since
 * realloc() may grow the block into it. */
static void *note_block(void *block, size_t size, size_t defined, const uintptr_t *caller) {
    if (!block)
        return NULL;
    log_block(block, size, caller);
    if (monitor_is_on(CHANNEL_MONITOR_FILL) && defined < size)
        memset((char *)block + defined, fill_for(heap_event_count),
               min(next.malloc_usable_size(block) - defined, MOST_FILLED));
    return block;
}

EXPORT void *malloc(size_t size) {
    if (!HAS_NEXT(malloc) || injection_fails_allocation(CALLER))
        return NULL;
    return intercepts() ? note_block(next.malloc(size), size, 0, CALLER) : next.malloc(size);
}

EXPORT void *calloc(size_t count, size_t size) {
    if (!HAS_NEXT(calloc) || injection_fails_allocation(CALLER))
        return NULL;
    if (!intercepts())
        return next.calloc(count, size);
    return note_block(next.calloc(count, size), count * size, count * size, CALLER);
}

EXPORT void free(void *block) {
    if (!block || !HAS_NEXT(free))
        return;
    if (intercepts())
        log_event(block, HEAP_FREED, 0);
    next.free(block);
}

/* The old block is logged first, since another thread may get its address before the call ends. */
EXPORT void *realloc(void *old, size_t size) {
    if (!HAS_NEXT(realloc) || (size && injection_fails_allocation(CALLER)))
        return NULL;
    if (!intercepts())
        return next.realloc(old, size);
    size_t defined = old && monitor_is_on(CHANNEL_MONITOR_FILL) ? next.malloc_usable_size(old) : 0;
    if (old)
        log_event(old, HEAP_FREED, 0);
    void *block = next.realloc(old, size);
    lost_track |= old && size && !block;
    return note_block(block, size, defined, CALLER);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    if (!HAS_NEXT(posix_memalign) || injection_fails_allocation(CALLER))
        return ENOMEM;
    if (!intercepts())
        return next.posix_memalign(block, alignment, size);
    int error = next.posix_memalign(block, alignment, size);
    if (!error)
        note_block(*block, size, 0, CALLER);
    return error;
}

#define DEFINE_ALIGNED(name, parameters, arguments)                                                \
    EXPORT void *name parameters {                                                                 \
        if (!HAS_NEXT(name) || injection_fails_allocation(CALLER))                                 \
            return NULL;                                                                           \
        return intercepts() ? note_block(next.name arguments, size, 0, CALLER)                     \
                            : next.name arguments;                                                 \
    }

DEFINE_ALIGNED(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
DEFINE_ALIGNED(memalign, (size_t alignment, size_t size), (alignment, size))
DEFINE_ALIGNED(valloc, (size_t size), (size))
DEFINE_ALIGNED(pvalloc, (size_t size), (size))

/* The hook is called for calloc() too, which trusts a large block to be blank. ASan marks the start
 * of every other. */
static void on_asan_allocation(const volatile void *block, size_t size) {
    if (!is_logging())
        return;
    log_block((const void *)block, size, CALLER);
    if (monitor_is_on(CHANNEL_MONITOR_FILL) && *(const volatile uint8_t *)block == ASAN_FILL)
        memset((void *)block, fill_for(heap_event_count), min(size, MOST_FILLED));
}

static void on_asan_free(const volatile void *block) {
    if (is_logging())
        log_event((const void *)block, HEAP_FREED, 0);
}

void allocations_init(void) {
    sanitizer_malloc_divert();
    if (__asan_init)
        __sanitizer_install_malloc_and_free_hooks(on_asan_allocation, on_asan_free);
}

bool allocations_all_logged(void) {
    return !lost_track && heap_event_count <= HEAP_LOG_EVENTS;
}

bool allocations_show_all_reuse(void) {
    return __asan_init || !next.malloc || next.malloc == __libc_malloc;
}

void allocations_fill_stack(void) {
    if (!driven() || !monitor_is_on(CHANNEL_MONITOR_FILL))
        return;
    uintptr_t top = current->first_stack ?: (uintptr_t)__libc_stack_end;
    if (top - registers_sp(current->call) < DEEPEST_FILLED_CALL)
        arch_fill_stack_on_return(current->call, fill_for(0));
}
