#include "model/memory.h"

#include "base/role.h"
#include "base/space.h"
#include "driver/coverage.h"
#include "driver/ending.h"
#include "driver/journal.h"
#include "driver/probes.h"
#include "driver/spares.h"
#include "model/file.h"
#include "model/syscall.h"
#include "model/task.h"

#include <fcntl.h>
#include <sys/mman.h>

#define BREAK_BYTES (4UL << 30)
#define MOST_ACCOUNTED (1UL << 40)

/* The break moves inside one mapping, so that growing is no system call and rewinds for free. */
static struct range break_region;
static uintptr_t program_break, break_peak;
static uintptr_t frontier;
static uint64_t touched;
static KEPT uint64_t touched_before_case;
static KEPT int64_t grown; /* mapped by the case */
static KEPT uint64_t
    grown_shared; /* which cannot be weighed apart from files, and so counts whole */

void memory_init(void) {
    program_break = break_peak = break_region.begin = (uintptr_t)space_reserve(BREAK_BYTES);
    break_region.end = break_region.begin + BREAK_BYTES;
    frontier = ARCH_FREE_SPACE.begin;
}

uintptr_t memory_frontier(void) {
    return frontier;
}

struct range memory_unused_break(void) {
    return (struct range){page_up(break_peak), break_region.end};
}

/* The line starts with three counts of pages: mapped, resident, and of those the shared ones. */
void memory_weigh(void) {
    char line[128] = "";
    int fd = space_open_proc("statm", O_RDONLY);
    if (fd < 0)
        return;
    real(read, fd, line, sizeof line - 4);
    real(close, fd);
    uint64_t pages[3];
    const char *at = line;
    for (size_t i = 0; i < COUNT_OF(pages); i++, at++)
        pages[i] = text_take_number(&at, 10);
    touched = (pages[1] - pages[2]) * PAGE;
}

void memory_begin_case(void) {
    grown = grown_shared = 0;
    touched_before_case = touched;
}

static bool has_touched(uint64_t bytes) {
    memory_weigh();
    return touched > touched_before_case && touched - touched_before_case > bytes;
}

/* A loop that maps as it goes is to be caught at its mapping, which is the same place each time. */
bool memory_has_run_away(void) {
    return has_touched(channel->setup.memory_bytes + channel->setup.memory_bytes / 4);
}

static void account(int64_t bytes) {
    grown += bytes;
    if (driven() && bytes > 0 && grown > (int64_t)channel->setup.memory_bytes &&
        (grown_shared > channel->setup.memory_bytes || has_touched(channel->setup.memory_bytes)))
        end_where_it_stands(CHANNEL_OUT_OF_MEMORY, current->call);
}

static struct range pages_of(uintptr_t address, size_t len) {
    return (struct range){address, page_up(address + len)};
}

static bool is_valid(uintptr_t address, size_t len) {
    return address % PAGE == 0 && len < 1UL << 47 && address < 1UL << 47;
}

static long discard(struct range range) {
    if (journal_discard(range))
        return 0;
    return real(madvise, range.begin, range_len(range), MADV_DONTNEED);
}

SYSCALL(brk, uintptr_t wanted) {
    if (wanted < break_region.begin || wanted > break_region.end)
        return (long)program_break;
    account((int64_t)(wanted - program_break));
    if (page_up(wanted) < page_up(program_break))
        discard((struct range){page_up(wanted), page_up(program_break)});
    break_peak = max(break_peak, wanted);
    return (long)(program_break = wanted);
}

/* Leaves a page unmapped after each, so that running over the end faults. No two share a page of a
 * sanitizer's shadow. */
static uintptr_t take_addresses(size_t len) {
    if (len >= ARCH_FREE_SPACE.end - frontier - 2UL * ARCH_SHADOW_PAGE_SPAN)
        return 0;
    uintptr_t address = frontier;
    frontier = (address + page_up(len) + ARCH_SHADOW_PAGE_SPAN) & -ARCH_SHADOW_PAGE_SPAN;
    return address;
}

SYSCALL(mmap, uintptr_t address, size_t len, int prot, int flags, int fd, off_t offset) {
    struct object *object = flags & MAP_ANONYMOUS ? NULL : descriptor_get(fd);
    if (!(flags & MAP_ANONYMOUS) && (!object || object->real < 0))
        return object ? -ENODEV : -EBADF;
    if (object && object->type == &file_type && flags & MAP_SHARED &&
        (object->flags & O_ACCMODE) == O_RDWR && offset >= 0)
        file_save((struct file *)object, offset, len);

    bool fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);
    if (driven() && len) {
        if (!object && prot & PROT_WRITE && !fixed) {
            grown_shared += flags & MAP_SHARED ? min(len, MOST_ACCOUNTED) : 0;
            account((int64_t)min(len, MOST_ACCOUNTED));
        }
        if (flags & (MAP_32BIT | MAP_GROWSDOWN)) {
            spend("mmap");
        } else if (!fixed) {
            if (!(address = take_addresses(len)))
                return -ENOMEM;
            if (prot == (PROT_READ | PROT_WRITE) && flags == (MAP_PRIVATE | MAP_ANONYMOUS) &&
                spares_lend(pages_of(address, len)))
                return (long)address;
            flags |= MAP_FIXED;
        } else if (is_valid(address, len)) {
            spares_give_away(pages_of(address, len));
            if (journal_replace(pages_of(address, len), prot,
                                !object && flags & MAP_FIXED && !(flags & MAP_SHARED)))
                return (long)address;
        }
    }
    long result = real(mmap, address, len, prot, flags, object ? object->real : -1, offset);
    if (object && prot & PROT_EXEC && result > 0)
        probes_mapped(result);
    return result;
}

SYSCALL(munmap, uintptr_t address, size_t len) {
    if (!is_valid(address, len) || !len)
        return -EINVAL;
    account(-(int64_t)min(len, grown > 0 ? grown : 0));
    coverage_forget(pages_of(address, len));
    spares_take_back(pages_of(address, len));
    return journal_unmap(pages_of(address, len)) ? 0 : real(munmap, address, len);
}

SYSCALL(mprotect, uintptr_t address, size_t len, int prot) {
    spares_give_away(pages_of(address, len));
    if (prot & PROT_WRITE && is_valid(address, len))
        probes_surrender(pages_of(address, len));
    if (is_valid(address, len) && len && journal_protect(pages_of(address, len), prot))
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
    spares_give_away(pages_of(address, old_len));
    if (!driven() || flags & ~MREMAP_MAYMOVE || !is_valid(address, old_len) || !old_len || !len) {
        spend("mremap");
        return real(mremap, address, old_len, len, flags, to);
    }
    struct range old = pages_of(address, old_len);
    if (len <= range_len(old)) {
        uintptr_t end = page_up(address + len);
        return end < old.end && sys_munmap(end, old.end - end) < 0 ? -EINVAL : (long)address;
    }
    account((int64_t)min(len - old_len, MOST_ACCOUNTED));
    if (!flags || !(to = take_addresses(len)))
        return -ENOMEM;
    if (journal_move(old, pages_of(to, len)))
        return (long)to;
    return real(mremap, address, old_len, len, flags | MREMAP_FIXED, to);
}
