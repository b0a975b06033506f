#include "driver/bounds.h"

#include "base/sanitizers.h"
#include "model/memory.h"
#include "x86_64/arch.h"

/* A byte of shadow is 0 if all of its granule may be used, negative if none may, and otherwise the
 * number of bytes that may. */
enum { GRANULE = 8 };

/* The word before a block of malloc's holds the distance to the next block, and some flags. */
enum { BLOCK_ALIGN = 16, LEAST_BLOCK = 32, PREVIOUS_IN_USE = 1, SITE_SLOTS = 64 };

/* Part of the target's state, since a buffer may fill over several messages. */
static uintptr_t last_block, last_block_of_site[SITE_SLOTS];

bool bounds_by_shadow(uintptr_t address, size_t limit, size_t *room) {
    uint64_t word;
    if (!__asan_init || !arch_has_shadow(address) ||
        !arch_has_shadow(address + limit + GRANULE * sizeof word))
        return false;
    for (uintptr_t at = address & -GRANULE; at < address + limit; at += GRANULE * sizeof word) {
        const int8_t *shadow = (const int8_t *)arch_shadow_of(at);
        __builtin_memcpy(&word, shadow, sizeof word);
        if (!word)
            continue;
        size_t index = __builtin_ctzl(word) / 8;
        uintptr_t end = at + index * GRANULE + (shadow[index] > 0 ? shadow[index] : 0);
        *room = end - min(address, end);
        return *room < limit;
    }
    return false;
}

/* 0 unless there is a header before `block` whose size stays inside the heap. */
static size_t size_in_header(struct range heap, uintptr_t block) {
    if (block % BLOCK_ALIGN || block <= heap.begin || block >= heap.end)
        return 0;
    size_t size = ((const size_t *)block)[-1] & ~(size_t)PREVIOUS_IN_USE;
    bool fits = size >= LEAST_BLOCK && size - BLOCK_ALIGN <= heap.end - block;
    return fits && size % BLOCK_ALIGN == 0 ? size : 0;
}

/* Empty unless a block in use begins there. Data can look like two headers in a row, but a mistake
 * only misleads the feedback. */
static struct range block_at(uintptr_t block) {
    struct range heap = memory_break();
    uintptr_t next = block + size_in_header(heap, block);
    if (next == block || !size_in_header(heap, next) ||
        !(((const size_t *)next)[-1] & PREVIOUS_IN_USE))
        return (struct range){0};
    return (struct range){block, next - sizeof(size_t)};
}

bool bounds_by_malloc(uint16_t site, uintptr_t address, size_t *room) {
    if (!range_has(memory_break(), address))
        return false;
    uintptr_t *of_site = &last_block_of_site[site % SITE_SLOTS];
    const uintptr_t guesses[] = {address, last_block, *of_site};
    for (size_t i = 0; i < COUNT_OF(guesses); i++) {
        struct range block = block_at(guesses[i]);
        if (range_has(block, address)) {
            last_block = *of_site = block.begin;
            *room = block.end - address;
            return true;
        }
    }
    return false;
}
