#include "driver/images.h"

#include "base/heap.h"
#include "base/ranges.h"
#include "base/sanitizers.h"
#include "base/space.h"
#include "driver/areas.h"
#include "driver/journal.h"
#include "driver/pagemap.h"
#include "driver/rewind.h"
#include "model/identity.h"
#include "model/memory.h"
#include "model/usage.h"
#include "x86_64/arch.h"

#include <sys/mman.h>

enum { MAX_FRAMES = 2 << 20, BLANK = 0, FIRST_ROOM = 512 };

#define EVERYTHING ((struct range){0, 1UL << 47})
#define VAST (1UL << 40)
#define LARGEST_WITH_SHADOW (4UL << 30)

/* What a mapping's pages hold until they are written. */
enum backing { BY_ZEROS, BY_FILE, BY_SNAPSHOT };

struct source {
    enum backing backing;
    bool writable;
    bool shared;
};

struct memory_image {
    struct memory_image *next;
    uint32_t *frames; /* for each of `pages` */
};

static struct memory_image *images;
static struct memory_image *in_place;
static struct ranges inherited, swapped;
/* Where a page that is not listed holds what the snapshot has. Elsewhere it is blank. */
static struct ranges as_in_snapshot;

static struct page_list {
    uintptr_t *addresses;
    uint32_t *slots; /* hashed, twice the room; an index plus 1, or 0 */
    size_t count;
    size_t room;
} pages;

static char (*frames)[PAGE];
static uint32_t frames_used = BLANK + 1, frames_frozen = BLANK + 1;
static KEPT uint32_t frames_in_memory;
static uint32_t first_free; /* each free frame begins with the number of the next */

/* The swapped pages that this real process has written. The list holds while the kernel counts no
 * fault, and `swapped` is as it was: each change to that gets a new version. It ends at the highest
 * break so far, beyond which an earlier case may have left pages that take a write without a fault.
 */
static KEPT_ARRAY uintptr_t written[MAX_FRAMES];
static KEPT size_t written_count;
static KEPT long faults_when_listed;
static KEPT uintptr_t break_when_listed;
static KEPT uint64_t versions_made, version_listed;
static uint64_t version;

void images_init(void) {
    frames = space_reserve_kept((size_t)MAX_FRAMES * PAGE);
}

/* Frames */

static void note_frames_in_memory(uint32_t count) {
    frames_in_memory = count;
    usage_set_copies((uint64_t)(count - 1) * PAGE);
}

static uint32_t take_frame(void) {
    uint32_t frame = first_free;
    if (frame)
        first_free = *(uint32_t *)frames[frame];
    else if ((frame = frames_used++) == MAX_FRAMES)
        fail("the target's processes have more than 8 GB of private memory", 0);
    if (frames_used > frames_in_memory)
        note_frames_in_memory(frames_used);
    return frame;
}

static void free_frame(uint32_t frame) {
    *(uint32_t *)frames[frame] = first_free;
    first_free = frame;
}

static bool is_own_frame(const struct memory_image *image, size_t index) {
    uint32_t frame = image->frames[index];
    if (frame < frames_frozen)
        return false;
    for (const struct memory_image *other = images; other; other = other->next)
        if (other != image && other->frames[index] == frame)
            return false;
    return true;
}

static uint32_t frame_with(const void *contents) {
    if (contents == frames[BLANK])
        return BLANK;
    uint32_t frame = take_frame();
    memcpy(frames[frame], contents, PAGE);
    return frame;
}

/* The list of pages */

static uint32_t *slot_of(uintptr_t address) {
    size_t mask = 2 * pages.room - 1, at = hash_mix(0, address / PAGE) & mask;
    while (pages.slots[at] && pages.addresses[pages.slots[at] - 1] != address)
        at = (at + 1) & mask;
    return &pages.slots[at];
}

static void fill_slots(void) {
    memset(pages.slots, 0, 2 * pages.room * sizeof *pages.slots);
    for (size_t index = 0; index < pages.count; index++)
        *slot_of(pages.addresses[index]) = index + 1;
}

static void grow_list(void) {
    size_t count = pages.count, room = pages.room = max(2 * pages.room, FIRST_ROOM);
    pages.addresses =
        heap_grow(pages.addresses, count * sizeof(uintptr_t), room * sizeof(uintptr_t));
    for (struct memory_image *image = images; image; image = image->next)
        image->frames = heap_grow(image->frames, count * sizeof(uint32_t), room * sizeof(uint32_t));
    heap_free(pages.slots);
    pages.slots = heap_take(2 * room * sizeof *pages.slots);
    fill_slots();
}

/* Every process gets that frame for it. Gives its index plus 1. */
static uint32_t list_page(uintptr_t address, uint32_t frame) {
    if (pages.count == pages.room)
        grow_list();
    pages.addresses[pages.count] = address;
    for (struct memory_image *image = images; image; image = image->next)
        image->frames[pages.count] = frame;
    return *slot_of(address) = ++pages.count;
}

/* The last page takes its place, so the slots must be filled anew. */
static void unlist_page(size_t index) {
    for (struct memory_image *image = images; image; image = image->next) {
        if (is_own_frame(image, index))
            free_frame(image->frames[index]);
        image->frames[index] = BLANK;
    }
    pages.addresses[index] = pages.addresses[--pages.count];
    for (struct memory_image *image = images; image; image = image->next)
        image->frames[index] = image->frames[pages.count];
}

static const void *unlisted_contents(uintptr_t address) {
    bool is_original = ranges_touch(&as_in_snapshot, (struct range){address, address + PAGE});
    return (is_original ? rewind_original(address) : NULL) ?: frames[BLANK];
}

static const void *contents_in(const struct memory_image *image, uintptr_t address) {
    uint32_t number = *slot_of(address);
    return number ? frames[image->frames[number - 1]] : unlisted_contents(address);
}

/* Taking in mappings */

static bool adopt_page(uintptr_t address, enum page_state state, const void *context) {
    (void)state, (void)context;
    if (!*slot_of(address) && !bytes_zero((void *)address, PAGE))
        list_page(address, frame_with((void *)address));
    return true;
}

static void adopt_if_changed(uintptr_t address) {
    if (!arch_pages_equal((void *)address, unlisted_contents(address)))
        list_page(address, frame_with((void *)address));
}

/* A page of a file that is not in memory is not blank. One past the file's end cannot be read. */
static void adopt_pages(struct range range, enum backing backing) {
    if (backing == BY_FILE)
        space_touch(range);
    if (!pagemap_each(range, adopt_page, NULL))
        fail("cannot read /proc/self/pagemap; use --executor socket", 0);
}

static void swap_from_now_on(struct range range, enum backing backing) {
    for (struct range part; range_len(part = ranges_first_missing(&swapped, range));
         range.begin = part.end) {
        if (backing == BY_SNAPSHOT) {
            ranges_add(&as_in_snapshot, part);
            rewind_each_hot_page(part, adopt_if_changed);
        } else {
            adopt_pages(part, backing);
        }
        ranges_add(&swapped, part);
        version = ++versions_made;
    }
}

/* AddressSanitizer's shadow spans terabytes, so only the parts that stand for mappings count. */
static void adopt(struct range range, struct source source) {
    if (!source.writable || (__asan_init && range_has(ARCH_SHADOW, range.begin)))
        return;
    for (struct range rest = range, part;
         !source.shared && range_len(part = memory_first_private(rest)); rest.begin = part.end)
        swap_from_now_on(part, source.backing);
    if (__asan_init && range_len(range) <= LARGEST_WITH_SHADOW)
        swap_from_now_on((struct range){page_down(arch_shadow_of(range.begin)),
                                        page_up(arch_shadow_of(range.end))},
                         source.backing == BY_SNAPSHOT ? BY_SNAPSHOT : BY_ZEROS);
}

static void inherit(struct range range, struct source source, const struct ranges *of_others) {
    for (struct range own; range_len(own = ranges_first_missing(of_others, range));
         range.begin = own.end) {
        ranges_add(&inherited, own);
        for (struct range rest = own, part; range_len(part = space_first_of_target(rest));
             rest.begin = part.end)
            adopt(part, source);
    }
}

static void inherit_by_maps(struct range within, const struct ranges *of_others) {
    size_t len;
    identity_act_as_runtime();
    char *cursor = space_read_maps(&len);
    if (!len)
        fail("cannot read /proc/self/maps", 0);
    uintptr_t last_end = 0;
    for (struct mapping mapping; space_next_mapping(&cursor, &mapping);
         last_end = mapping.range.end)
        inherit(range_common(space_with_room_to_grow(&mapping, last_end), within),
                (struct source){mapping.anonymous ? BY_ZEROS : BY_FILE, mapping.prot & PROT_WRITE,
                                mapping.shared},
                of_others);
}

/* A rewinding clone need not copy what it still shares with its snapshot, which is nearly all. */
static void adopt_mappings(struct range within) {
    struct ranges of_others = memory_of_others();
    if (rewind_lists_all_changes()) {
        EACH_AREA_IN(area, within) {
            inherit(range_common(area->range, within),
                    (struct source){BY_SNAPSHOT, area->prot & PROT_WRITE, area->shared},
                    &of_others);
        }
        within = range_common(within, journal_fresh());
    }
    if (range_len(within))
        inherit_by_maps(within, &of_others);
    heap_free(of_others.items);
}

bool images_are_inherited(struct range range) {
    return ranges_touch(&inherited, range);
}

bool images_are_swapped(struct range range) {
    return ranges_touch(&swapped, range);
}

/* A sanitizer's vast reserve also has parts that another process alone uses. */
bool images_blank(struct range range) {
    if (range_len(range) < VAST)
        return images_are_swapped(range) && pagemap_blank(range);
    for (size_t i = 0; i < swapped.count; i++)
        pagemap_blank(range_common(swapped.items[i], range));
    return images_are_inherited(range);
}

void images_forget(struct range range) {
    ranges_remove(&inherited, range);
    if (!images_are_swapped(range))
        return;
    ranges_remove(&swapped, range);
    ranges_remove(&as_in_snapshot, range);
    version = ++versions_made;
    for (size_t index = pages.count; index-- > 0;)
        if (range_has(range, pages.addresses[index]))
            unlist_page(index);
    fill_slots();
}

void images_note_writable(struct range range) {
    if (range_len(ranges_first_missing(&swapped, range)))
        adopt_mappings(range);
}

/* Saving and switching */

static void add_written(uintptr_t address) {
    if (written_count < MAX_FRAMES)
        written[written_count++] = address;
}

static bool note_written(uintptr_t address, enum page_state state, const void *context) {
    (void)context;
    if (state == PAGE_WRITTEN)
        add_written(address);
    return true;
}

static void find_written(struct range range) {
    if (range_len(range) && !pagemap_each(range, note_written, NULL))
        fail("cannot read /proc/self/pagemap; use --executor socket", 0);
}

static void list_written(void) {
    uintptr_t highest_break = memory_unused_break().begin;
    if (version_listed == version && highest_break <= break_when_listed &&
        faults_when_listed == pagemap_count_faults())
        return;
    written_count = 0;
    bool are_hot = rewind_lists_all_changes();
    for (const struct range *range = swapped.items; range < swapped.items + swapped.count;
         range++) {
        if (are_hot) {
            rewind_each_hot_page(*range, add_written);
            find_written(range_common(*range, journal_fresh()));
            find_written(range_common(*range, journal_fresh_shadow()));
        } else {
            find_written(*range);
        }
    }
    version_listed = version;
    break_when_listed = highest_break;
    faults_when_listed = pagemap_count_faults();
}

static void save_page(uintptr_t address) {
    const void *saved = contents_in(in_place, address);
    if (arch_pages_equal((void *)address, saved))
        return;
    size_t index = (*slot_of(address) ?: list_page(address, frame_with(saved))) - 1;
    if (!is_own_frame(in_place, index))
        in_place->frames[index] = take_frame();
    memcpy(frames[in_place->frames[index]], (void *)address, PAGE);
}

static void save_changes(void) {
    list_written();
    for (size_t i = 0; i < written_count; i++)
        save_page(written[i]);
}

static struct memory_image *add_image(void) {
    struct memory_image *image = NEW(struct memory_image);
    image->frames = heap_take(pages.room * sizeof *image->frames);
    LIST_APPEND(&images, image);
    return image;
}

static void free_frames(const struct memory_image *image) {
    for (size_t index = 0; index < pages.count; index++)
        if (is_own_frame(image, index))
            free_frame(image->frames[index]);
}

static void drop_image(struct memory_image *image) {
    LIST_DROP(&images, image);
    heap_free(image->frames);
    heap_free(image);
}

/* The one process that is left has all memory to itself again. */
static void dissolve(void) {
    drop_image(in_place);
    heap_free(pages.addresses);
    heap_free(pages.slots);
    in_place = NULL;
    pages = (struct page_list){0};
    inherited.count = swapped.count = as_in_snapshot.count = 0;
    frames_used = frames_frozen;
    first_free = 0;
}

void images_fork(struct proc *parent, struct proc *child) {
    if (in_place) {
        save_changes();
    } else {
        grow_list();
        parent->image = in_place = add_image();
    }
    adopt_mappings(EVERYTHING);
    child->image = add_image();
    memcpy(child->image->frames, in_place->frames, pages.count * sizeof *in_place->frames);
}

static void load_page(uintptr_t address, const void *contents) {
    arch_restore_page((void *)address, contents == frames[BLANK] ? NULL : contents);
}

/* What a process has written before it ended need not be saved. */
static void overwrite_changes(const struct memory_image *wanted) {
    list_written();
    for (size_t i = 0; i < written_count; i++) {
        load_page(written[i], contents_in(wanted, written[i]));
        uint32_t number = *slot_of(written[i]);
        if (number)
            in_place->frames[number - 1] = wanted->frames[number - 1];
    }
}

void images_switch(struct proc *from, const struct proc *to) {
    struct memory_image *leaving = in_place;
    bool has_ended = from->state != PROCESS_RUNNING;
    if (has_ended) {
        free_frames(leaving);
        overwrite_changes(to->image);
    } else {
        save_changes();
    }
    in_place = to->image;
    for (size_t index = 0; index < pages.count; index++)
        if (in_place->frames[index] != leaving->frames[index])
            load_page(pages.addresses[index], frames[in_place->frames[index]]);
    if (has_ended)
        drop_image(leaving);
    if (!images->next)
        dissolve();
}

/* The real child cannot ask the snapshot for pages. */
void images_before_real_fork(void) {
    if (in_place)
        save_changes();
    for (size_t i = 0; i < as_in_snapshot.count; i++) {
        EACH_AREA_IN(area, as_in_snapshot.items[i]) {
            adopt_pages(range_common(area->range, as_in_snapshot.items[i]),
                        area->anonymous ? BY_ZEROS : BY_FILE);
        }
    }
    as_in_snapshot.count = 0;
}

void images_freeze(void) {
    if (in_place)
        save_changes();
    frames_frozen = frames_used;
    real(madvise, frames[frames_used], (size_t)(MAX_FRAMES - frames_used) * PAGE, MADV_DONTNEED);
    note_frames_in_memory(frames_used);
    first_free = 0;
}

void images_in_real_child(void) {
    pagemap_forget();
    faults_when_listed = -1;
}

const void *images_locate(const struct proc *process, const void *address) {
    uintptr_t page = page_down((uintptr_t)address);
    if (process == group_resident() || !images_are_swapped((struct range){page, page + PAGE}))
        return address;
    return (const char *)contents_in(process->image, page) + (uintptr_t)address % PAGE;
}
