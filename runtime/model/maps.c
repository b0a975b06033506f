#include "model/maps.h"

#include "base/heap.h"
#include "base/space.h"
#include "model/memory.h"

#include <sys/mman.h>
#include <unistd.h>

enum { ADDRESS_DIGITS = 8 }; /* at least */

static char *put_address(char *at, uintptr_t address, char after) {
    size_t digits = max(ADDRESS_DIGITS, (64 - __builtin_clzl(address | 1) + 3) / 4);
    while (digits--)
        *at++ = "0123456789abcdef"[address >> 4 * digits & 0xf];
    *at++ = after;
    return at;
}

/* `rest` is what follows the addresses. */
static void add_line(long fd, struct range range, const char *rest) {
    char line[PAGE + 128];
    char *at = put_address(put_address(line, range.begin, '-'), range.end, ' ');
    at = text_put(at, line + sizeof line, rest);
    *at++ = '\n';
    if (range_len(range))
        real(write, fd, line, at - line);
}

static void add_used_parts(long fd, struct range range, const char *rest) {
    struct range holes[] = {memory_unused_break(), heap_unused()};
    bool swapped = holes[0].begin > holes[1].begin;
    for (size_t i = 0; i < COUNT_OF(holes); i++) {
        struct range hole = holes[i ^ swapped];
        add_line(fd, range_common(range, (struct range){0, hole.begin}), rest);
        range.begin = max(range.begin, hole.end);
    }
    add_line(fd, range, rest);
}

long maps_open(void) {
    long fd = real(memfd_create, "maps", MFD_CLOEXEC);
    if (fd < 0)
        return fd;
    size_t len;
    char *cursor = space_read_maps(&len);
    const char *rest = cursor;
    for (struct mapping mapping; space_next_mapping(&cursor, &mapping); rest = cursor) {
        while (*rest++ != ' ')
            continue;
        if (mapping.shared || !mapping.anonymous) {
            add_line(fd, mapping.range, rest);
            continue;
        }
        for (struct range left = mapping.range, part; range_len(part = space_first_foreign(left));
             left.begin = part.end)
            add_used_parts(fd, part, rest);
    }
    real(lseek, fd, 0, SEEK_SET);
    return fd;
}
