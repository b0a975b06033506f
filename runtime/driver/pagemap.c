#include "driver/pagemap.h"

#include "base/heap.h"
#include "base/role.h"
#include "base/space.h"
#include "driver/areas.h"
#include "model/identity.h"
#include "model/memory.h"
#include "model/undo.h"
#include "x86_64/arch.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define PRESENT (1UL << 63)
#define SWAPPED (1UL << 62)
#define FILE_OR_SHARED (1UL << 61)
#define EXCLUSIVE (1UL << 56)

#define SHADOW_SIZED (1UL << 40)
#define LARGEST_POISONED_RESERVE (1UL << 32)
#define SHADOWS_CLOSE_BY (4UL << 20)

enum { PAGES_PER_READ = 1024, REGIONS_PER_SCAN = 128 };

/* PAGEMAP_SCAN, of Linux 6.7, which older headers lack. */
struct scan_region {
    uint64_t begin, end, categories;
};

struct scan_request {
    uint64_t size, flags, begin, end, walk_end, regions, region_room, max_pages;
    uint64_t inverted, all_of, any_of, returned;
};

enum { SCAN_PRESENT = 1 << 3, SCAN_SWAPPED = 1 << 4 };
#define SCAN _IOWR('f', 16, struct scan_request)

struct page_walk {
    page_visitor visit;
    const void *context;
};

static KEPT int pagemap;
static KEPT bool is_open, cannot_scan;
static KEPT long faults_excused;

void pagemap_forget(void) {
    is_open = false;
    faults_excused = 0; /* the kernel counts a child's faults from 0 */
}

bool pagemap_open(void) {
    if (is_open)
        return true;
    identity_act_as_runtime();
    if ((pagemap = space_open_proc("pagemap", O_RDONLY)) < 0)
        return false;
    if (driven())
        undo_opened(pagemap);
    else
        pagemap = set_aside(pagemap);
    return is_open = true;
}

/* On the stack, `usage` could itself cause a fault, just after the kernel has counted. */
long pagemap_count_faults(void) {
    static KEPT struct rusage usage;
    if (real(getrusage, RUSAGE_THREAD, &usage) < 0)
        return -2;
    return usage.ru_minflt + usage.ru_majflt - faults_excused;
}

void pagemap_populate(struct range range, bool for_writing) {
    long before = pagemap_count_faults();
    real(madvise, range.begin, range_len(range),
         for_writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
    faults_excused += pagemap_count_faults() - before;
}

static bool read_entries(struct range range, struct page_walk walk) {
    static KEPT_ARRAY uint64_t entries[PAGES_PER_READ];
    for (uintptr_t page = range.begin; page < range.end;) {
        size_t count = min((range.end - page) / PAGE, PAGES_PER_READ),
               len = count * sizeof *entries;
        if (real(pread64, pagemap, entries, len, page / PAGE * sizeof *entries) != (long)len)
            return false;
        for (const uint64_t *entry = entries; entry < entries + count; entry++, page += PAGE) {
            bool written = *entry & SWAPPED || (*entry & (FILE_OR_SHARED | EXCLUSIVE)) == EXCLUSIVE;
            if (*entry & (PRESENT | SWAPPED) &&
                !walk.visit(page, written ? PAGE_WRITTEN : PAGE_INHERITED, walk.context))
                return false;
        }
    }
    return true;
}

/* Regions that lie close together are read as one. */
static bool read_regions(const struct scan_region *regions, long count, struct page_walk walk) {
    for (long first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && regions[last + 1].begin - regions[last].end < 64UL * PAGE)
            last++;
        if (!read_entries((struct range){regions[first].begin, regions[last].end}, walk))
            return false;
    }
    return true;
}

static bool scan(struct range range, struct page_walk walk) {
    static KEPT_ARRAY struct scan_region regions[REGIONS_PER_SCAN];
    while (range_len(range) > (size_t)PAGES_PER_READ * PAGE) {
        struct scan_request request = {.size = sizeof request,
                                       .begin = range.begin,
                                       .end = range.end,
                                       .regions = (uintptr_t)regions,
                                       .region_room = REGIONS_PER_SCAN,
                                       .any_of = SCAN_PRESENT | SCAN_SWAPPED,
                                       .returned = SCAN_PRESENT | SCAN_SWAPPED};
        long count = cannot_scan ? -ENOTTY : real(ioctl, pagemap, SCAN, &request);
        if ((cannot_scan = count < 0))
            break;
        if (!read_regions(regions, count, walk))
            return false;
        range.begin = request.walk_end;
    }
    return read_entries(range, walk);
}

/* Even holes take time to walk, so the two large ones that the runtime knows of are left out. With
 * `shadow`, it walks the part of that which stands for the range. */
static bool walk_used(struct range range, const struct range *shadow, struct page_walk walk) {
    struct range holes[] = {memory_unused_break(), heap_unused(), {UINTPTR_MAX, UINTPTR_MAX}};
    bool swapped = holes[0].begin > holes[1].begin;
    for (size_t i = 0; i < COUNT_OF(holes); i++) {
        struct range hole = holes[i < 2 ? i ^ swapped : i];
        struct range part = range_common(range, (struct range){0, hole.begin});
        if (shadow && range_len(part))
            part = range_common(*shadow, (struct range){page_down(arch_shadow_of(part.begin)),
                                                        page_up(arch_shadow_of(part.end))});
        if (!scan(part, walk))
            return false;
        range.begin = max(range.begin, hole.end);
    }
    return true;
}

static bool may_have_shadow(const struct area *area) {
    return range_len(area->range) < (area->prot ? SHADOW_SIZED : LARGEST_POISONED_RESERVE);
}

/* AddressSanitizer's shadow spans terabytes, and is written only for addresses that are mapped. */
static bool walk_shadow(struct range shadow, struct page_walk walk) {
    const struct area *end = areas + area_count;
    for (const struct area *area = areas; area < end; area++) {
        if (!may_have_shadow(area))
            continue;
        uintptr_t begin = area->range.begin;
        while (area + 1 < end && may_have_shadow(area + 1) &&
               area[1].range.begin - area->range.end < SHADOWS_CLOSE_BY)
            area++;
        if (!walk_used((struct range){begin, area->range.end}, &shadow, walk))
            return false;
    }
    return true;
}

bool pagemap_each(struct range range, page_visitor visit, const void *context) {
    struct page_walk walk = {visit, context};
    if (!pagemap_open())
        return false;
    if (channel->target.sanitized && range_len(range) >= SHADOW_SIZED)
        return walk_shadow(range, walk);
    return walk_used(range, NULL, walk);
}

static bool blank_page(uintptr_t page, enum page_state state, const void *context) {
    (void)state, (void)context;
    if (!bytes_zero((void *)page, PAGE))
        memset((void *)page, 0, PAGE);
    return true;
}

bool pagemap_blank(struct range range) {
    enum { FEW_PAGES = 4 };
    if (range_len(range) > (size_t)FEW_PAGES * PAGE)
        return pagemap_each(range, blank_page, NULL);
    for (uintptr_t page = range.begin; page < range.end; page += PAGE)
        blank_page(page, PAGE_INHERITED, NULL);
    return true;
}
