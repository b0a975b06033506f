#include "probe.h"

#include <sys/mman.h>

enum { PAGE = 4096, PAGES = 64, WRITABLE = PROT_READ | PROT_WRITE };
enum { BLANK = MAP_PRIVATE | MAP_ANONYMOUS };

/* From before the first state, so that a rewind has to bring them back. */
static char *old, *reserved, *shared;

__attribute__((constructor)) static void map_early(void) {
    old = memset(mmap(NULL, (size_t)PAGES * PAGE, WRITABLE, BLANK, -1, 0), 7, (size_t)PAGES * PAGE);
    reserved = mmap(NULL, (size_t)PAGES * PAGE, PROT_NONE, BLANK, -1, 0);
    shared = mmap(NULL, PAGE, WRITABLE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static char *page(char *base, size_t number) {
    return base + number * PAGE;
}

/* The kernel tells whether a byte can be written, where an access would crash. */
static bool is_writable(char *at) {
    return SYS(getrandom, at, 1, 0) == 1;
}

static void changing_the_old(void) {
    SHOW(*page(old, 0) + *page(old, 10) + *page(old, 30) + *page(old, 50) + (*shared)++);
    SHOW(SYS(madvise, page(old, 0), 20 * PAGE, MADV_DONTNEED) ?: *page(old, 10));
    SHOW(SYS(mprotect, page(old, 20), PAGE, PROT_READ) ?: is_writable(page(old, 20)));
    SHOW(is_writable(page(old, 21)));
    SHOW(SYS(munmap, page(old, 30), PAGE) ?: is_writable(page(old, 30)));
    SHOW(SYS(mmap, page(old, 30), 2 * PAGE, WRITABLE, BLANK | MAP_FIXED, -1, 0) ==
         (long)page(old, 30));
    SHOW(*page(old, 30) + *page(old, 31) + *page(old, 32));
    char *moved = (char *)SYS(mremap, page(old, 50), 2 * PAGE, 9 * PAGE, MREMAP_MAYMOVE);
    SHOW(*page(moved, 1) + *page(moved, 8) + is_writable(page(old, 50)));

    SHOW(madvise(page(reserved, 32), 8L * PAGE, MADV_DONTNEED));
    SHOW(mprotect(reserved, 8L * PAGE, WRITABLE) ?: (*page(reserved, 3))++);
    SHOW(is_writable(page(reserved, 8)));
    SHOW(mmap(page(reserved, 16), 8L * PAGE, WRITABLE, BLANK | MAP_FIXED, -1, 0) != MAP_FAILED);
    SHOW((*page(reserved, 17))++);
}

static void making_new(void) {
    char *fresh = mmap(NULL, 3L * PAGE, WRITABLE, BLANK, -1, 0);
    SHOW((*fresh)++);
    SHOW(mremap(fresh, 3L * PAGE, PAGE, 0) == fresh);
    fresh = mremap(fresh, PAGE, 500L * PAGE, MREMAP_MAYMOVE);
    SHOW(*fresh + is_writable(page(fresh, 499)));
    SHOW(madvise(fresh, PAGE, MADV_DONTNEED) ?: *fresh);
    SHOW(munmap(fresh + 1, PAGE));
    SHOW(munmap(fresh, 0));
    SHOW(munmap(fresh, 500L * PAGE));
    SHOW(mprotect(fresh, PAGE, PROT_READ));
    SHOW(mmap(NULL, 0, WRITABLE, BLANK, -1, 0));
    SHOW(mmap(NULL, PAGE, WRITABLE, MAP_PRIVATE, 99, 0));
}

/* A worker keeps the pages of such blocks for the next that it maps. */
static void making_large(void) {
    const size_t len = (size_t)PAGES * PAGE;
    for (int round = 0; round < 6; round++) {
        char *block = mmap(NULL, len, WRITABLE, BLANK, -1, 0);
        SHOW((*page(block, 0))++ + (*page(block, 40))++ + is_writable(page(block, 20)));
        if (round == 1)
            SHOW(mprotect(page(block, 20), PAGE, PROT_READ));
        if (round == 2)
            SHOW(munmap(page(block, 20), PAGE));
        if (round < 4)
            SHOW(munmap(block, len) ?: is_writable(block));
    }
}

static int recurse(int depth) { /* NOLINT(misc-no-recursion) */
    volatile char frame[PAGE];
    frame[0] = 1;
    return depth ? recurse(depth - 1) + frame[0] : 0;
}

static void probe(void) {
    changing_the_old();
    making_new();
    making_large();
    char *end = (char *)SYS(brk, 0), *beyond = end + 100L * PAGE;
    for (int i = 0; i < 2; i++) {
        SHOW(SYS(brk, beyond) == (long)beyond && beyond[-1]++ == 0);
        SHOW(SYS(brk, end) == (long)end);
    }
    SHOW(recurse(100));
}
