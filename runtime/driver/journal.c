#include "driver/journal.h"

#include "base/role.h"
#include "driver/areas.h"
#include "driver/pagemap.h"
#include "driver/spares.h"
#include "model/memory.h"
#include "x86_64/arch.h"

#include <sys/mman.h>

enum { MAX_CHANGES = 256, SMALL_FILE_BYTES = 256 << 10, WRITABLE = PROT_READ | PROT_WRITE };

static KEPT bool active;
static KEPT uintptr_t first_fresh;
static KEPT_ARRAY struct range reprotected[MAX_CHANGES];
static KEPT size_t reprotected_count;

void journal_begin(void) {
    active = true;
    first_fresh = memory_frontier();
    reprotected_count = 0;
    spares_begin();
}

void journal_end(void) {
    active = false;
    spares_end();
}

bool journal_keeps_areas(void) {
    return active && driven() && !fork_reason() && !reprotected_count;
}

struct range journal_fresh(void) {
    return (struct range){first_fresh, memory_frontier()};
}

struct range journal_fresh_shadow(void) {
    if (!channel->target.sanitized)
        return (struct range){0};
    return (struct range){arch_shadow_of(first_fresh), arch_shadow_of(memory_frontier())};
}

void journal_rewind(void) {
    while (reprotected_count) {
        struct range range = reprotected[--reprotected_count];
        EACH_AREA_IN(area, range) {
            struct range part = range_common(area->range, range);
            if (real(mprotect, part.begin, range_len(part), area->prot) < 0)
                require_fork("mprotect");
        }
    }
    if (memory_frontier() > first_fresh) {
        spares_take_back(journal_fresh());
        real(munmap, first_fresh, memory_frontier() - first_fresh);
    }
    if (range_len(journal_fresh_shadow()))
        real(madvise, journal_fresh_shadow().begin, range_len(journal_fresh_shadow()),
             MADV_DONTNEED);
}

/* After any page fault, the rewind must search all memory for new pages. Small mappings are used at
 * once and mostly whole, so their faults are better taken here, where the cause is known. */
void journal_note_fresh(struct range range, bool is_file) {
    if (!active || !driven())
        return;
    if (range_len(range) < (is_file ? SMALL_FILE_BYTES : SPARES_LEAST_BYTES))
        pagemap_populate(range, !is_file);
    if (channel->target.sanitized && range_len(range) <= SPARES_MOST_BYTES)
        pagemap_populate((struct range){page_down(arch_shadow_of(range.begin)),
                                        page_up(arch_shadow_of(range.end))},
                         true);
}

static bool lies_within(struct range inner, struct range outer) {
    return inner.begin >= outer.begin && inner.end <= outer.end;
}

static bool is_our_business(struct range range) {
    return active && driven() && !lies_within(range, journal_fresh_shadow()) &&
           !lies_within(range, journal_fresh());
}

bool journal_must_keep(struct range range) {
    return is_our_business(range);
}

static bool give_up(const char *reason) {
    require_fork(reason);
    return false;
}

enum need { ANY_AREA, BLANKABLE_AREA };

static bool is_covered(struct range range, enum need need) {
    uintptr_t reached = range.begin;
    EACH_AREA_IN(area, range) {
        bool blankable =
            area->anonymous && !area->shared && (!area->prot || area->prot == WRITABLE);
        if (area->range.begin > reached || (need == BLANKABLE_AREA && !blankable))
            return false;
        reached = area->range.end;
    }
    return reached >= range.end;
}

static bool was_reprotected(struct range range) {
    for (size_t i = 0; i < reprotected_count; i++)
        if (range_len(range_common(reprotected[i], range)))
            return true;
    return false;
}

/* Allocators reserve address space and open it bit by bit, the same bit in case after case. Once
 * open, it stays so, and its pages rewind like any others. */
static bool open_for_good(struct range range) {
    EACH_AREA_IN(area, range) {
        if (area->prot & PROT_WRITE)
            continue;
        if (area->prot || !area->anonymous || area->shared || !(area = areas_split(area, range)) ||
            real(mprotect, area->range.begin, range_len(area->range), WRITABLE) < 0)
            return false;
        area->prot = WRITABLE;
    }
    return true;
}

static bool protect(struct range range, int prot) {
    if (prot & PROT_WRITE && !open_for_good(range))
        return false;
    bool differs = was_reprotected(range);
    EACH_AREA_IN(area, range)
    differs |= area->prot != prot;
    if (!differs)
        return true;
    if (reprotected_count == MAX_CHANGES)
        return false;
    reprotected[reprotected_count++] = range;
    return real(mprotect, range.begin, range_len(range), prot) == 0;
}

bool journal_unmap(struct range range) {
    if (!is_our_business(range))
        return false;
    return (is_covered(range, ANY_AREA) && protect(range, PROT_NONE)) || give_up("munmap");
}

bool journal_protect(struct range range, int prot) {
    if (!is_our_business(range))
        return false;
    return (is_covered(range, ANY_AREA) && protect(range, prot)) || give_up("mprotect");
}

static bool refuse_page(uintptr_t page, enum page_state state, const void *context) {
    (void)page, (void)state, (void)context;
    return false;
}

/* The stack of a thread that ends is discarded with its guard, in which there never was a page. */
bool journal_discard(struct range range) {
    if (!is_our_business(range))
        return false;
    if (!is_covered(range, BLANKABLE_AREA) || was_reprotected(range))
        return give_up("madvise");
    EACH_AREA_IN(area, range) {
        struct range part = range_common(area->range, range);
        if (!(area->prot ? pagemap_blank(part) : pagemap_each(part, refuse_page, NULL)))
            return give_up("madvise");
    }
    return true;
}

bool journal_replace(struct range range, int prot, bool blank) {
    if (!is_our_business(range))
        return false;
    return (blank && is_covered(range, BLANKABLE_AREA) && protect(range, WRITABLE) &&
            pagemap_blank(range) && protect(range, prot)) ||
           give_up("mmap");
}

bool journal_move(struct range from, struct range to) {
    if (!is_our_business(from))
        return false;
    if (!is_covered(from, BLANKABLE_AREA) || areas_from(from.begin)->prot != WRITABLE ||
        was_reprotected(from) ||
        real(mmap, to.begin, range_len(to), WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) < 0)
        return give_up("mremap");
    memcpy((void *)to.begin, (void *)from.begin, range_len(from));
    return protect(from, PROT_NONE) || give_up("mremap");
}
