#include "model/memory.h"

#include "base/role.h"
#include "base/sanitizers.h"
#include "base/space.h"
#include "model/file.h"
#include "model/syscall.h"
#include "model/task.h"
#include "model/upcalls.h"
#include "model/usage.h"

#include <fcntl.h>
#include <sys/mman.h>

#define BREAK_BYTES (4UL << 30)
#define MOST_ACCOUNTED (1UL << 40)

/* The break moves inside one mapping, so that growing is no system call and rewinds for free. */
static struct range break_region;
static uintptr_t program_break, break_peak;
static uintptr_t frontier;
static struct range free_space;

void memory_init(void) {
    program_break = break_peak = break_region.begin = (uintptr_t)space_reserve(BREAK_BYTES);
    break_region.end = break_region.begin + BREAK_BYTES;
    free_space = __msan_init ? ARCH_FREE_SPACE_UNDER_MSAN : ARCH_FREE_SPACE;
    frontier = free_space.begin;
}

uintptr_t memory_frontier(void) {
    return frontier;
}

struct range memory_break(void) {
    return (struct range){break_region.begin, program_break};
}

struct range memory_unused_break(void) {
    return (struct range){page_up(break_peak), break_region.end};
}

static struct range pages_of(uintptr_t address, size_t len) {
    return (struct range){address, page_up(address + len)};
}

static bool is_valid(uintptr_t address, size_t len) {
    return address % PAGE == 0 && len < 1UL << 47 && address < 1UL << 47;
}

static long discard(struct range range) {
    if (upcall_discard(range))
        return 0;
    return real(madvise, range.begin, range_len(range), MADV_DONTNEED);
}

SYSCALL(brk, uintptr_t wanted) {
    if (wanted < break_region.begin || wanted > break_region.end)
        return (long)program_break;
    usage_note_mapped((int64_t)(wanted - program_break));
    if (page_up(wanted) < page_up(program_break))
        discard((struct range){page_up(wanted), page_up(program_break)});
    break_peak = max(break_peak, wanted);
    return (long)(program_break = wanted);
}

/* Leaves a page unmapped after each, so that running over the end faults. No two share a page of a
 * sanitizer's shadow. */
static uintptr_t take_addresses(size_t len) {
    if (len >= free_space.end - frontier - 2UL * ARCH_SHADOW_PAGE_SPAN)
        return 0;
    uintptr_t address = frontier;
    frontier = (address + page_up(len) + ARCH_SHADOW_PAGE_SPAN) & -ARCH_SHADOW_PAGE_SPAN;
    return address;
}

/* A comparison is known by the low 32 bits of its address. So a module that the loader maps again
 * and again gets the same ones each time, while there is space to spare. */
static uintptr_t take_addresses_for_module(size_t len) {
    const uintptr_t span = 1UL << 32, slot = 1UL << 20;
    if (frontier - free_space.begin < range_len(free_space) / 2) {
        uintptr_t offset = (uint32_t)(len / PAGE * 0x9e3779b1) & -slot;
        frontier = (frontier - offset + span - 1) / span * span + offset;
    }
    return take_addresses(len);
}

static void note_growth(struct object *object, size_t len, int prot, int flags) {
    if (!(prot & PROT_WRITE))
        return;
    if (flags & MAP_SHARED)
        usage_note_sharing();
    if (!object && !(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
        usage_note_mapped((int64_t)min(len, MOST_ACCOUNTED));
    else if (object && object->type == &file_type && flags & MAP_SHARED)
        usage_note_written((struct open_file *)object, min(len, MOST_ACCOUNTED));
}

SYSCALL(mmap, uintptr_t address, size_t len, int prot, int flags, int fd, off_t offset) {
    struct object *object = flags & MAP_ANONYMOUS ? NULL : descriptor_get(fd);
    if (!(flags & MAP_ANONYMOUS) && (!object || object->real < 0))
        return object ? -ENODEV : -EBADF;
    if (object && object->type == &file_type && flags & MAP_SHARED &&
        (object->flags & O_ACCMODE) == O_RDWR && offset >= 0)
        file_save((struct open_file *)object, offset, len);

    bool fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);
    if (driven() && len) {
        note_growth(object, len, prot, flags);
        if (flags & (MAP_32BIT | MAP_GROWSDOWN)) {
            require_fork("mmap");
        } else if (!fixed) {
            bool by_loader = object && flags & MAP_DENYWRITE; /* nothing else still sets that */
            address = by_loader ? take_addresses_for_module(len) : take_addresses(len);
            if (!address)
                return -ENOMEM;
            if (prot == (PROT_READ | PROT_WRITE) && flags == (MAP_PRIVATE | MAP_ANONYMOUS) &&
                upcall_map_fresh(pages_of(address, len)))
                return (long)address;
            flags |= MAP_FIXED;
        } else if (is_valid(address, len)) {
            if (upcall_map_fixed(pages_of(address, len), prot,
                                 !object && flags & MAP_FIXED && !(flags & MAP_SHARED)))
                return (long)address;
        }
    }
    long result = real(mmap, address, len, prot, flags, object ? object->real : -1, offset);
    if (object && prot & PROT_EXEC && result > 0)
        upcall_mapped_code(result);
    return result;
}

SYSCALL(munmap, uintptr_t address, size_t len) {
    if (!is_valid(address, len) || !len)
        return -EINVAL;
    usage_note_mapped(-(int64_t)len);
    futex_forget(pages_of(address, len));
    return upcall_unmap(pages_of(address, len)) ? 0 : real(munmap, address, len);
}

SYSCALL(mprotect, uintptr_t address, size_t len, int prot) {
    if (is_valid(address, len) && len && upcall_protect(pages_of(address, len), prot))
        return 0;
    return real(mprotect, address, len, prot);
}

/* Advice that does not change what memory holds is left out. */
SYSCALL(madvise, uintptr_t address, size_t len, int advice) {
    if (!is_valid(address, len) || advice < 0 || advice == MADV_WIPEONFORK)
        return -EINVAL;
    if (advice == MADV_REMOVE)
        return -EOPNOTSUPP;
    return advice == MADV_DONTNEED && len ? discard(pages_of(address, len)) : 0;
}

SYSCALL(mremap, uintptr_t address, size_t old_len, size_t len, int flags, uintptr_t to) {
    upcall_remapping(pages_of(address, old_len));
    if (!driven() || flags & ~MREMAP_MAYMOVE || !is_valid(address, old_len) || !old_len || !len) {
        require_fork("mremap");
        return real(mremap, address, old_len, len, flags, to);
    }
    struct range old = pages_of(address, old_len);
    if (len <= range_len(old)) {
        uintptr_t end = page_up(address + len);
        return end < old.end && sys_munmap(end, old.end - end) < 0 ? -EINVAL : (long)address;
    }
    usage_note_mapped((int64_t)min(len - old_len, MOST_ACCOUNTED));
    if (!flags || !(to = take_addresses(len)))
        return -ENOMEM;
    if (upcall_move(old, pages_of(to, len)))
        return (long)to;
    return real(mremap, address, old_len, len, flags | MREMAP_FIXED, to);
}
