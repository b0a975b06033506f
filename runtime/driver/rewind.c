#include "driver/rewind.h"

#include "base/heap.h"
#include "base/role.h"
#include "base/space.h"
#include "driver/areas.h"
#include "driver/coverage.h"
#include "driver/journal.h"
#include "driver/pagemap.h"
#include "driver/spares.h"
#include "model/identity.h"
#include "model/memory.h"
#include "model/undo.h"
#include "x86_64/arch.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { MAX_HOT_PAGES = 8192, CLOSE_BY = 48 * PAGE, WARM_CHANNEL_BYTES = 32 * PAGE };

/* A page that one odd case wrote is copied for ever after. Now and then the needless copies are
 * counted, and once they have cost several times a fresh clone, it is time for one. */
enum { COPIES_PER_AUDIT = 40 * 1000, WORTH_A_FRESH_CLONE = 400 * 1000 };

struct hot_page {
    char *address;
    const char *original; /* NULL if that is blank, as many are */
};

static KEPT_ARRAY struct hot_page hot[MAX_HOT_PAGES]; /* in the order of their addresses */
static KEPT size_t hot_count;
static KEPT char *originals;
static KEPT size_t originals_len;
static KEPT int snapshot_memory;
static KEPT long faults_seen;
/* What the model's heap had not handed out yet. It may hold anything, so it is never put back. */
static KEPT struct range scratch;
static KEPT uint64_t rewinds_since_audit, needless_copies;

void rewind_init(void) {
    originals = space_reserve_kept((size_t)MAX_HOT_PAGES * PAGE);
    areas_init();
    spares_init();
}

void rewind_on_snapshot(void) {
    journal_end();
    real(madvise, originals, originals_len, MADV_DONTNEED);
    hot_count = originals_len = rewinds_since_audit = needless_copies = 0;
    scratch = heap_unused();
    identity_act_as_runtime();
    snapshot_memory = (int)must(space_open_proc("mem", O_RDONLY), "cannot open /proc/self/mem");
    undo_opened(snapshot_memory);
    areas_take(snapshot_memory);
}

void rewind_attach(void) {
    if (!pagemap_open())
        fail("cannot open /proc/self/pagemap; use --executor fork", 0);
    faults_seen = -1;
    /* Each first touch of the channel would be a fault, and so a search for new pages. */
    real(madvise, channel->cases, WARM_CHANNEL_BYTES, MADV_POPULATE_READ);
    real(madvise, channel->results, WARM_CHANNEL_BYTES, MADV_POPULATE_READ);
    journal_begin();
}

static size_t place_of(const char *page) {
    size_t low = 0;
    for (size_t high = hot_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (hot[middle].address < page)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_hot(size_t place, const char *page) {
    return place < hot_count && hot[place].address == page;
}

/* A fork starts without the pages of a shared area, so any that is present has been touched. */
static bool note_page(uintptr_t address, enum page_state state, const void *context) {
    const struct area *area = context;
    while (area->range.end <= address)
        area++;
    char *page = (char *)address;
    size_t offset = address - area->range.begin;
    if (address < area->range.begin || !(area->prot & PROT_WRITE) ||
        (area->shared ? offset >= area->saved_len : state != PAGE_WRITTEN))
        return true;
    size_t place = place_of(page);
    if (is_hot(place, page) || coverage_clears(address) || range_has(scratch, address) ||
        range_has(journal_fresh_shadow(), address))
        return true;
    if (hot_count == MAX_HOT_PAGES)
        return false;

    char *original = area->shared ? area->saved + offset : originals + originals_len;
    /* What the snapshot cannot read is stack that it never grew into, and so is blank. */
    if (!area->shared && real(pread64, snapshot_memory, original, PAGE, page) != PAGE &&
        !area->anonymous)
        return false;
    if (bytes_zero(original, PAGE))
        original = NULL;
    else if (!area->shared)
        originals_len += PAGE;
    for (size_t i = hot_count++; i > place; i--)
        hot[i] = hot[i - 1];
    hot[place] = (struct hot_page){page, original};
    return true;
}

/* The last of the writable areas that follow `first` so closely that one look is cheaper. */
static const struct area *end_of_run(const struct area *first) {
    const struct area *last = first;
    for (const struct area *next = first + 1;
         next < areas + area_count && next->range.begin - last->range.end <= CLOSE_BY; next++)
        if (next->prot & PROT_WRITE)
            last = next;
    return last;
}

static bool find_new_pages(void) {
    if (pagemap_count_faults() == faults_seen)
        return true;
    for (const struct area *area = areas; area < areas + area_count; area++) {
        if (!(area->prot & PROT_WRITE))
            continue;
        const struct area *first = area;
        area = end_of_run(first);
        if (!pagemap_each((struct range){first->range.begin, area->range.end}, note_page, first))
            return false;
    }
    faults_seen = pagemap_count_faults();
    return true;
}

bool rewind_lists_all_changes(void) {
    return journal_keeps_areas() && find_new_pages();
}

void rewind_each_hot_page(struct range range, void (*visit)(uintptr_t page)) {
    for (size_t i = place_of((char *)range.begin);
         i < hot_count && (uintptr_t)hot[i].address < range.end; i++)
        visit((uintptr_t)hot[i].address);
}

const void *rewind_original(uintptr_t page) {
    static KEPT_ARRAY char cold[PAGE];
    size_t place = place_of((char *)page);
    if (is_hot(place, (char *)page))
        return hot[place].original;
    return real(pread64, snapshot_memory, cold, PAGE, page) == PAGE ? cold : NULL;
}

static bool is_unchanged(const struct hot_page *page) {
    return page->original ? arch_pages_equal(page->address, page->original)
                          : bytes_zero(page->address, PAGE);
}

static void audit(struct range untouched) {
    for (const struct hot_page *page = hot; page < hot + hot_count; page++)
        if (!range_has(untouched, (uintptr_t)page->address) && is_unchanged(page))
            needless_copies += rewinds_since_audit;
    rewinds_since_audit = 0;
    if (needless_copies > WORTH_A_FRESH_CLONE)
        require_fork("cold pages");
}

bool rewind_now(void) {
    struct range untouched = memory_unused_break();
    undo_epoch_back(); /* first, so that a mapped file has its length again */
    journal_rewind();
    if (!find_new_pages())
        require_fork("too many pages");
    if (++rewinds_since_audit * hot_count >= COPIES_PER_AUDIT && rewinds_since_audit >= 16 &&
        !fork_reason())
        audit(untouched);
    if (fork_reason())
        return false;
    for (const struct hot_page *page = hot; page < hot + hot_count; page++)
        if (!range_has(untouched, (uintptr_t)page->address))
            arch_restore_page(page->address, page->original);
    return true;
}
