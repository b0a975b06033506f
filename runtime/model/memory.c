#include "model/memory.h"

#include "base/heap.h"
#include "base/ranges.h"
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
static PER_PROCESS uintptr_t break_start, program_break;
static uintptr_t break_peak;
static struct ranges shared;
static uintptr_t frontier;
static struct range free_space;

void memory_init(void) {
    break_start = program_break = break_peak = break_region.begin =
        (uintptr_t)space_reserve(BREAK_BYTES);
    break_region.end = break_region.begin + BREAK_BYTES;
    free_space = __msan_init ? ARCH_FREE_SPACE_UNDER_MSAN : ARCH_FREE_SPACE;
    frontier = free_space.begin;
}

void memory_executed(void) {
    break_start = program_break = break_peak = page_up(break_peak);
}

uintptr_t memory_frontier(void) {
    return frontier;
}

struct range memory_break(void) {
    return (struct range){break_start, program_break};
}

struct range memory_unused_break(void) {
    return (struct range){page_up(break_peak), break_region.end};
}

bool memory_is_shared(struct range range) {
    return ranges_touch(&shared, range);
}

void memory_note_shared(struct range range) {
    ranges_add(&shared, range);
}

struct range memory_first_private(struct range range) {
    return ranges_first_missing(&shared, range);
}

static struct range pages_of(uintptr_t address, size_t len) {
    return (struct range){address, page_up(address + len)};
}

static bool is_valid(uintptr_t address, size_t len) {
    return address % PAGE == 0 && len < 1UL << 47 && address < 1UL << 47;
}

static long discard(struct range range) {
    if (memory_is_shared(range) || upcall_discard(range))
        return 0;
    return real(madvise, range.begin, range_len(range), MADV_DONTNEED);
}

SYSCALL(brk, uintptr_t wanted) {
    if (wanted < break_start || wanted > break_region.end)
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

static bool chooses_addresses(void) {
    return driven() || group_size > 1 || frontier != free_space.begin;
}

/* For the addresses that were taken last. */
static void note_owner(uintptr_t address) {
    if (group_size > 1)
        ranges_add(&self->mapped, (struct range){address, frontier});
}

struct ranges memory_of_others(void) {
    struct ranges theirs = {0};
    EACH_RUNNING_PROCESS(other) {
        for (size_t i = 0; other != self && i < other->mapped.count; i++)
            ranges_add(&theirs, other->mapped.items[i]);
    }
    for (size_t i = 0; i < self->mapped.count; i++)
        ranges_remove(&theirs, self->mapped.items[i]);
    return theirs;
}

void memory_release(struct proc *process) {
    EACH_RUNNING_PROCESS(other) {
        for (size_t i = 0; i < other->mapped.count; i++)
            ranges_remove(&process->mapped, other->mapped.items[i]);
    }
    for (size_t i = 0; i < process->mapped.count; i++) {
        ranges_remove(&shared, process->mapped.items[i]);
        upcall_abandon(process->mapped.items[i]);
    }
    heap_free(process->mapped.items);
    process->mapped = (struct ranges){0};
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

/* Other processes have something else there, which only swapping can keep apart from it. */
static long replace_inherited(struct range range, int prot, bool blank) {
    if (!blank || memory_is_shared(range))
        upcall_unsupported("a process maps a file over memory that it has inherited");
    upcall_protect(range, prot);
    /* What is writable and still not swapped is ASan's shadow of a mapping of this process alone.
     */
    if (!upcall_discard(range) && prot & PROT_WRITE)
        real(madvise, range.begin, range_len(range), MADV_DONTNEED);
    return (long)range.begin;
}

long memory_map(uintptr_t address, size_t len, int prot, int flags, struct object *object,
                off_t offset) {
    if (object && object->type == &file_type && flags & MAP_SHARED &&
        (object->flags & O_ACCMODE) == O_RDWR && offset >= 0)
        file_save((struct open_file *)object, offset, len);

    if (flags & MAP_FIXED && len && is_valid(address, len) &&
        upcall_is_inherited(pages_of(address, len)))
        return replace_inherited(pages_of(address, len), prot, !object);
    bool fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);
    if (chooses_addresses() && len) {
        note_growth(object, len, prot, flags);
        if (flags & (MAP_32BIT | MAP_GROWSDOWN)) {
            require_fork("mmap");
        } else if (!fixed) {
            bool by_loader = object && flags & MAP_DENYWRITE; /* nothing else still sets that */
            address = by_loader ? take_addresses_for_module(len) : take_addresses(len);
            if (!address)
                return -ENOMEM;
            note_owner(address);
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
    return real(mmap, address, len, prot, flags, object ? object->real : -1, offset);
}

SYSCALL(mmap, uintptr_t address, size_t len, int prot, int flags, int fd, off_t offset) {
    struct object *object = flags & MAP_ANONYMOUS ? NULL : descriptor_get(fd);
    if (!(flags & MAP_ANONYMOUS) && (!object || object->real < 0))
        return object ? -ENODEV : -EBADF;
    bool shares = flags & MAP_SHARED;
    if (shares && flags & MAP_ANONYMOUS)
        flags = (flags & ~MAP_TYPE) | MAP_PRIVATE;
    long result = memory_map(address, len, prot, flags, object, offset);
    if (result <= 0)
        return result;
    (shares ? ranges_add : ranges_remove)(&shared, pages_of(result, len));
    if (prot & PROT_READ && !(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_DENYWRITE)))
        upcall_mapped_fresh(pages_of(result, len), object);
    if (object && prot == (PROT_READ | PROT_EXEC) && !shares)
        upcall_mapped_code(pages_of(result, len), object->real, offset);
    return result;
}

SYSCALL(munmap, uintptr_t address, size_t len) {
    if (!is_valid(address, len) || !len)
        return -EINVAL;
    usage_note_mapped(-(int64_t)len);
    if (upcall_is_inherited(pages_of(address, len)))
        return 0;
    ranges_remove(&shared, pages_of(address, len));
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

/* The other processes keep the old pages. */
static long remap_inherited(struct range old, size_t len, int flags) {
    if (len <= range_len(old))
        return (long)old.begin;
    if (flags != MREMAP_MAYMOVE || memory_is_shared(old))
        return -ENOMEM;
    long to = sys_mmap(0, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (to > 0)
        memcpy((void *)to, (void *)old.begin, range_len(old));
    return to;
}

static long remap(uintptr_t address, size_t old_len, size_t len, int flags, uintptr_t to) {
    upcall_remapping(pages_of(address, old_len));
    if (!chooses_addresses() || flags & ~MREMAP_MAYMOVE || !is_valid(address, old_len) ||
        !old_len || !len) {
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
    note_owner(to);
    if (upcall_move(old, pages_of(to, len)))
        return (long)to;
    return real(mremap, address, old_len, len, flags | MREMAP_FIXED, to);
}

SYSCALL(mremap, uintptr_t address, size_t old_len, size_t len, int flags, uintptr_t to) {
    struct range old = pages_of(address, old_len);
    if (upcall_is_inherited(old))
        return remap_inherited(old, len, flags);
    bool shares = memory_is_shared(old);
    long result = remap(address, old_len, len, flags, to);
    if (result > 0 && shares) {
        ranges_remove(&shared, old);
        ranges_add(&shared, pages_of(result, len));
    }
    return result;
}
