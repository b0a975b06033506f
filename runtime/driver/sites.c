#include "driver/sites.h"

#include "base/sanitizers.h"
#include "base/space.h"

#include <sys/auxv.h>

enum { WORDS = 12, CALLERS = 3 };

static KEPT struct range program_code;

/* With AddressSanitizer, the nearest words are its own. */
void sites_on_snapshot(void) {
    struct loaded_file program;
    if (!__asan_init && space_find_image(getauxval(AT_ENTRY), &program))
        program_code = program.code;
}

/* Stacks begin at a page, so the threads of a pool agree on the depth. */
uint32_t site_of(const uintptr_t *stack) {
    uintptr_t depth = (uintptr_t)stack % PAGE;
    uint64_t hash = hash_mix(0, depth);
    const uintptr_t *end = stack + min(WORDS, (PAGE - depth) / sizeof *stack);
    for (unsigned callers = 0; stack < end && callers < CALLERS; stack++)
        if (range_has(program_code, *stack)) {
            hash = hash_mix(hash, *stack);
            callers++;
        }
    return (uint32_t)hash;
}
