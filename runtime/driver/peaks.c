#include "driver/peaks.h"

#include "base/role.h"
#include "driver/bounds.h"
#include "driver/results.h"
#include "model/task.h"

enum {
    SAMPLE_PERIOD = 127,         /* a prime, so that it does not keep step with a loop */
    MOST_EXACT_EVENTS = 1 << 15, /* in a step, or measuring could make it look like a hang */
    MOST_PER_STEP = 4096,
    MOST_PACE = 8 * SAMPLE_PERIOD, /* in bytes between two samples of one run of stores */
    SAMPLED_SITES = 512,

    /* A huge message is slow, and easy to make without feedback. So loops are counted for each so
     * many bytes of the message, and all copies above this size are alike. */
    LOOP_MESSAGE_BYTES = 4096,
    MOST_COPY = 64 << 10,

    /* Values beyond these have no level. */
    MOST_HEADROOM = 4096,
    LEAST_COPY = 64,
    LEAST_LOOP = 256, /* where the counters of edges give out */
    LEAST_DEPTH = 4096,
    MOST_DEPTH = 256 << 20,
};

KEPT bool peaks_measuring;
KEPT int32_t peaks_countdown;

static PER_PROCESS uintptr_t main_stack_top;

static KEPT uint32_t exact_events_left;
static KEPT uint32_t sample_weight; /* how many events the next sample stands for */
static KEPT uint64_t step_events;
static KEPT uint32_t step_number;
static KEPT unsigned loop_discount; /* in halvings, for a long message */
static KEPT uintptr_t deepest;

/* The sites at which this step has beaten a record, and how far it got there. */
static KEPT_ARRAY struct record_peak beaten[MOST_PER_STEP];
static KEPT size_t beaten_count;
static KEPT_ARRAY uint8_t step_levels[CHANNEL_PEAK_KINDS][CHANNEL_PEAK_SITES];

static KEPT_ARRAY struct sampled_site {
    uint32_t step_number; /* a slot of another step is free, so none needs clearing */
    uint32_t write_end;   /* of its last sample; the low half tells the pace */
    uint32_t events;
    uint16_t site;
} sampled_sites[SAMPLED_SITES];

/* A logarithm with four steps to each doubling. Up to 8 it is the value itself. */
static unsigned fine_log(uint64_t value) {
    unsigned shift = value < 8 ? 0 : 61 - __builtin_clzl(value);
    return 4 * shift + (value >> shift);
}

/* The least value with that logarithm. */
static uint64_t fine_exp(unsigned log) {
    return log < 8 ? log : (uint64_t)(4 + log % 4) << (log / 4 - 1);
}

/* Only the low half counts, as for comparisons, since a module that is loaded again keeps that. */
static uint16_t site_of(uintptr_t pc) {
    return (uint32_t)pc * 0x9e3779b1 >> 16;
}

static bool is_wanted(enum channel_peak kind) {
    return channel->setup.peak_kinds >> kind & 1;
}

static void note_level(enum channel_peak kind, uint16_t site, unsigned level) {
    if (level <= channel->peak_records[kind][site] || !is_wanted(kind))
        return;
    uint8_t *reached = &step_levels[kind][site];
    if (!*reached) {
        if (beaten_count == MOST_PER_STEP)
            return;
        beaten[beaten_count++] = (struct record_peak){.site = site, .kind = kind};
    }
    *reached = max(*reached, level);
}

/* The level rises as the headroom shrinks, and fastest near the end. */
static void note_headroom(uint16_t site, size_t headroom) {
    if (headroom < MOST_HEADROOM)
        note_level(CHANNEL_HEADROOM, site, fine_log(MOST_HEADROOM) - fine_log(headroom));
}

/* A write must leave less than this to beat the site's record. Mostly that is 0, because the site
 * has written the last byte of some object, and then nothing needs to be looked up. */
static size_t headroom_to_beat(uint16_t site) {
    unsigned top = fine_log(MOST_HEADROOM), record = channel->peak_records[CHANNEL_HEADROOM][site];
    return record < top && is_wanted(CHANNEL_HEADROOM) ? fine_exp(top - record) : 0;
}

static struct sampled_site *sampled_site(uint16_t site) {
    struct sampled_site *slot = &sampled_sites[site % SAMPLED_SITES];
    if (slot->site != site || slot->step_number != step_number)
        *slot = (struct sampled_site){.step_number = step_number, .site = site};
    return slot;
}

/* The latest sample counts as one event, so that an estimate is seldom too high. */
static void note_loop_count(struct sampled_site *sampled) {
    uint32_t count = (sampled->events + 1) >> loop_discount;
    if (count >= LEAST_LOOP)
        note_level(CHANNEL_LOOP_COUNT, sampled->site, fine_log(count) / 4);
    sampled->events += sample_weight;
}

/* A run of stores may beat its record and end before the next sample. If its pace says that it
 * can, the events until then are all samples. */
static void note_store(struct sampled_site *sampled, uintptr_t end) {
    size_t limit = headroom_to_beat(sampled->site), pace = (uint32_t)end - sampled->write_end,
           headroom;
    sampled->write_end = (uint32_t)end;
    if (sample_weight == 1 || pace > MOST_PACE)
        pace = 0;
    if (!limit || !bounds_by_shadow(end, limit + pace, &headroom))
        return;
    note_headroom(sampled->site, headroom);
    if (pace)
        exact_events_left = SAMPLE_PERIOD;
}

/* libc puts the control block of a thread at the top of its stack. A stack of the program's own
 * making, such as a coroutine's, is mostly too far from either top to count. */
static void note_stack_depth(void) {
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    uintptr_t depth = min(main_stack_top - sp, current->thread_pointer - sp);
    if (depth > deepest && depth < MOST_DEPTH)
        deepest = depth;
}

static void count_down_to_next_sample(void) {
    sample_weight = exact_events_left ? 1 : SAMPLE_PERIOD;
    exact_events_left -= exact_events_left > 0;
    peaks_countdown = (int32_t)sample_weight - 1;
}

void peaks_sample(uintptr_t pc, uintptr_t write_end) {
    if (!peaks_measuring) {
        peaks_countdown = INT32_MAX;
        return;
    }
    struct sampled_site *sampled = sampled_site(site_of(pc));
    step_events += sample_weight;
    note_loop_count(sampled);
    note_stack_depth();
    if (write_end)
        note_store(sampled, write_end);
    count_down_to_next_sample();
}

void peaks_note_copy(uintptr_t pc, const void *to, size_t len, size_t room) {
    uint16_t site = site_of(pc);
    if (len >= LEAST_COPY)
        note_level(CHANNEL_COPY_SIZE, site, fine_log(min(len, MOST_COPY)) / 4);
    note_stack_depth();
    size_t limit = headroom_to_beat(site);
    if (!limit)
        return;
    if (room != SIZE_MAX || bounds_by_malloc(site, (uintptr_t)to, &room))
        note_headroom(site, room - min(len, room));
    else if (bounds_by_shadow((uintptr_t)to + len, limit, &room))
        note_headroom(site, room);
}

void peaks_init(const void *stack_top) {
    main_stack_top = (uintptr_t)stack_top;
}

/* Decides which events are samples. It differs from case to case, so that an event that comes once,
 * at a fixed point, is sampled in some of them. It is the same when one case is played again. */
static uint64_t phase_of(const struct channel_case *header, const struct channel_step *step) {
    const uint64_t *words = (const void *)(step + 1);
    uint64_t sum = header->size + step->len;
    for (size_t i = 0; i < step->len / sizeof *words; i++)
        sum += words[i];
    return sum;
}

void peaks_begin_step(const struct channel_case *header, const struct channel_step *step) {
    peaks_measuring = channel->setup.peak_kinds != 0;
    step_number++;
    loop_discount = 0;
    while (step->len >> loop_discount > LOOP_MESSAGE_BYTES)
        loop_discount++;
    deepest = 0;
    step_events = 0;
    bool is_exact = header->flags & CHANNEL_ALL_FEATURES && !(header->flags & CHANNEL_ROUGH_PEAKS);
    exact_events_left = is_exact ? MOST_EXACT_EVENTS : 0;
    count_down_to_next_sample();
    peaks_countdown = (int32_t)(phase_of(header, step) % sample_weight);
}

uint64_t peaks_end_step(void) {
    peaks_measuring = false;
    if (deepest >= LEAST_DEPTH)
        note_level(CHANNEL_STACK_DEPTH, 0, fine_log(deepest) / 2);
    size_t room;
    struct record_peak *out = results_reserve(&room);
    size_t count = min(beaten_count, room / sizeof *out);
    for (size_t i = 0; i < beaten_count; i++) {
        uint8_t *level = &step_levels[beaten[i].kind][beaten[i].site];
        beaten[i].level = *level;
        *level = 0;
    }
    memcpy(out, beaten, count * sizeof *out);
    results_commit(RECORD_PEAKS, count * sizeof *out);
    beaten_count = 0;
    return step_events;
}
