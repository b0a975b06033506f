/* Buffers whose first byte too many is a fault, with no sanitizer and no branch to lead there. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The program's argument names its one bug. Without an argument it has them all. */
static inline bool has_bug(char **argv, const char *bug) {
    return !argv[1] || strcmp(argv[1], bug) == 0;
}

/* Unless it is to be tight, the buffer has ample room beyond its size. */
static inline void *guarded(size_t size, bool tight) {
    enum { ROOM = 1 << 17, GUARD = 1 << 17 };
    char *pages = mmap(NULL, ROOM + GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages, ROOM, PROT_READ | PROT_WRITE) != 0)
        exit(1);
    return tight ? pages + ROOM - size : pages;
}
