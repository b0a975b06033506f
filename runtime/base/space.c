#include "base/space.h"

#include "base/heap.h"
#include "base/role.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>

enum { MAX_OWN_RANGES = 16, MAPS_BYTES = 8 << 20, DEEPEST_STACK = 64 << 20 };

extern char kept_begin[], kept_end[];
extern const char __ehdr_start[], __etext[];

static struct range own[MAX_OWN_RANGES];
static size_t own_count;
static char *maps_text;
static int proc_fd;
static KEPT uintptr_t next_reserve;

void space_init(uintptr_t reserves) {
    next_reserve = reserves;
    space_own((struct range){(uintptr_t)kept_begin, (uintptr_t)kept_end});
    maps_text = space_reserve_kept(MAPS_BYTES);
    proc_fd = set_aside(must(real(open, "/proc", O_PATH | O_CLOEXEC), "cannot open /proc"));
    /* A huge page would be dirty, and be copied back, as a whole. */
    real(prctl, PR_SET_THP_DISABLE, 1);
}

static void *map(size_t size, int sharing) {
    uintptr_t address = next_reserve;
    if (next_reserve)
        next_reserve += page_up(size);
    return (void *)must(real(mmap, address, size, PROT_READ | PROT_WRITE,
                             sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                        "cannot reserve address space");
}

static void *map_own(size_t size, int sharing) {
    void *memory = map(size, sharing);
    space_own((struct range){(uintptr_t)memory, page_up((uintptr_t)memory + size)});
    return memory;
}

void *space_reserve(size_t size) {
    return map(size, MAP_PRIVATE);
}

void *space_reserve_kept(size_t size) {
    return map_own(size, MAP_PRIVATE);
}

void *space_reserve_shared(size_t size) {
    return map_own(size, MAP_SHARED);
}

void space_own(struct range range) {
    if (own_count == MAX_OWN_RANGES)
        fail("the runtime has too many mappings", 0);
    size_t at = own_count++;
    for (; at && own[at - 1].begin > range.begin; at--)
        own[at] = own[at - 1];
    own[at] = range;
}

struct range space_first_foreign(struct range range) {
    for (size_t i = 0; i < own_count; i++) {
        if (range_has(own[i], range.begin))
            range.begin = own[i].end;
        else if (own[i].begin > range.begin)
            range.end = min(range.end, own[i].begin);
    }
    return range;
}

struct range space_first_of_target(struct range range) {
    const struct range model[] = {{(uintptr_t)__ehdr_start, (uintptr_t)kept_end}, heap_region()};
    struct range part = space_first_foreign(range);
    for (size_t i = 0; i < COUNT_OF(model); i++) {
        if (range_has(model[i], part.begin))
            return space_first_of_target((struct range){model[i].end, range.end});
        if (model[i].begin > part.begin)
            part.end = min(part.end, model[i].begin);
    }
    return part;
}

struct range space_with_room_to_grow(const struct mapping *mapping, uintptr_t end_of_previous) {
    struct range range = mapping->range;
    if (text_compare(mapping->path, "[stack]") == 0)
        range.begin = max(range.end - DEEPEST_STACK, end_of_previous);
    return range;
}

void space_touch(struct range range) {
    enum { AT_ONCE = 64 };
    char bytes[AT_ONCE];
    struct iovec pages[AT_ONCE];
    while (range_len(range)) {
        size_t count = 0;
        for (; count < AT_ONCE && range_len(range); range.begin += PAGE)
            pages[count++] = (struct iovec){(void *)range.begin, 1};
        real(process_vm_readv, real(getpid), &((struct iovec){bytes, count}), 1, pages, count, 0);
    }
}

bool space_is_runtime_code(uintptr_t address) {
    return range_has((struct range){(uintptr_t)__ehdr_start, (uintptr_t)__etext}, address);
}

/* Page by page, since after an overflow the first ones are not mapped. */
size_t space_copy_stack(uintptr_t top, char *copy, size_t room) {
    long self = real(getpid);
    size_t copied = 0;
    for (size_t at = 0, len; at < room; at += len) {
        len = min(PAGE - (top + at) % PAGE, room - at);
        struct iovec ours = {copy + at, len}, theirs = {(void *)(top + at), len};
        if (real(process_vm_readv, self, &ours, 1, &theirs, 1, 0) > 0)
            copied = at + len;
        else if (copied)
            break;
        else
            memset(copy + at, 0, len);
    }
    return copied;
}

int space_open_proc(const char *name, int flags) {
    char path[64];
    text_put(text_put(path, path + sizeof path, "self/"), path + sizeof path, name);
    long fd = real(openat, proc_fd, path, flags | O_CLOEXEC);
    if (fd == -EACCES) {
        real(prctl, PR_SET_DUMPABLE, 1);
        fd = real(openat, proc_fd, path, flags | O_CLOEXEC);
    }
    return (int)fd;
}

long space_read_descriptor_path(int fd, char *path, size_t room) {
    char name[32];
    text_put_number(text_put(name, name + sizeof name, "self/fd/"), name + sizeof name, fd);
    return real(readlinkat, proc_fd, name, path, room);
}

char *space_read_maps(size_t *len) {
    *len = 0;
    int fd = space_open_proc("maps", O_RDONLY);
    if (fd >= 0) {
        for (long got; (got = real(read, fd, maps_text + *len, MAPS_BYTES - 1 - *len)) > 0;)
            *len += got;
        real(close, fd);
    }
    maps_text[*len] = '\0';
    return maps_text;
}

/* 7f00-7f80 r-xp 00002000 fe:01 1234      /path */
bool space_next_mapping(char **cursor, struct mapping *mapping) {
    char *end = *cursor;
    while (*end && *end != '\n')
        end++;
    if (!*end)
        return false;
    *end = '\0';
    const char *at = *cursor;
    *cursor = end + 1;

    mapping->range.begin = text_take_number(&at, 16);
    at++;
    mapping->range.end = text_take_number(&at, 16);
    mapping->prot = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
                    (at[3] == 'x' ? PROT_EXEC : 0);
    mapping->shared = at[4] == 's';
    at += sizeof " rwxp";
    mapping->offset = text_take_number(&at, 16);
    for (at++; *at++ != ' ';)
        continue;
    mapping->anonymous = text_take_number(&at, 10) == 0;
    while (*at == ' ')
        at++;
    mapping->path = at;
    return true;
}

bool space_find_image(uintptr_t address, struct loaded_file *image) {
    size_t len;
    char *cursor = space_read_maps(&len);
    *image = (struct loaded_file){.path = ""};
    for (struct mapping mapping; space_next_mapping(&cursor, &mapping);) {
        if (*mapping.path && text_compare(mapping.path, image->path) != 0)
            *image = (struct loaded_file){.path = mapping.path, .base = mapping.range.begin};
        if (range_has(mapping.range, address)) {
            image->code = mapping.range;
            return true;
        }
    }
    return false;
}
