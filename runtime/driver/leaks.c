#include "driver/leaks.h"

#include "driver/allocations.h"
#include "driver/blocks.h"
#include "driver/notices.h"
#include "driver/sites.h"
#include "model/peer.h"
#include "model/process.h"
#include "model/task.h"

/* Time is estimated from counted work, in nanoseconds, so that a run repeats exactly. */
enum {
    STEP_NS = 2000,
    SEARCH_NS = 300000,
    PAGE_NS = 600,
    SEARCH_PART = 80, /* of the time */
    /* Keeping a find costs about as much, and finds come mostly when little time has been earned.
     */
    EARNED_BY_NEW_FEATURES_NS = 600000,

    /* How far the searches may run ahead of their part. */
    ADVANCE_FOR_NEW_SITE_NS = 200000000,
    ADVANCE_FOR_NEW_FEATURES_NS = 150000000,
    ADVANCE_FOR_NEW_SET_NS = 50000000,

    REPEAT_FACTOR = 8, /* a site is told of the 1st, 8th, 64th... time */
    MAX_SITES = 24,    /* in one case, for each monitor */
};

/* What is left at one site. */
struct leftover {
    uint32_t site;
    uint32_t count;
    uint32_t newest; /* serial */
    uint64_t bytes;
};

struct leftovers {
    struct leftover items[MAX_SITES];
    size_t len;
};

static uint32_t frozen_events;
static uint64_t frozen_set; /* the hash of what those have left */
static uint32_t descriptors_at_start;
static bool met_new_features; /* since the last snapshot */

void leaks_on_snapshot(void) {
    sites_on_snapshot();
    descriptors_at_start = descriptors_made();
}

void leaks_end_step(uint32_t work, bool has_new_features) {
    met_new_features |= has_new_features;
    channel->stats.search_credit_ns += (STEP_NS + work) / SEARCH_PART;
}

static bool is_sampled(void) {
    return !monitor_is_on(CHANNEL_MONITOR_UNSAMPLED);
}

/* NULL if there are too many sites. */
static struct leftover *add_leftover(struct leftovers *all, uint32_t site, uint32_t serial) {
    struct leftover *one = all->items;
    while (one < all->items + all->len && one->site != site)
        one++;
    if (one == all->items + MAX_SITES)
        return NULL;
    if (one == all->items + all->len)
        all->items[all->len++] = (struct leftover){site};
    one->count++;
    one->newest = max(one->newest, serial);
    return one;
}

static void post(enum channel_monitor monitor, const struct leftover *one) {
    notice_post(&(struct notice_draft){monitor, {one->site, one->count, one->newest, one->bytes}});
}

static uint32_t count_suspicion(uint64_t key) {
    return ++channel->leaks.suspicions[key % COUNT_OF(channel->leaks.suspicions)];
}

static bool is_due(uint32_t times) {
    while (times && times % REPEAT_FACTOR == 0)
        times /= REPEAT_FACTOR;
    return times == 1;
}

static bool has_clients(void) {
    for (unsigned number = 1; number <= CHANNEL_MAX_CONNECTIONS; number++)
        if (peer_is_open(number))
            return true;
    return false;
}

static bool has_stream_clients(void) {
    for (unsigned number = 1; number <= CHANNEL_MAX_CONNECTIONS; number++)
        if (peer_is_open(number) && peer_is_stream(number))
            return true;
    return false;
}

/* Blocks */

static bool was_searched(uint64_t key) {
    key %= 8 * sizeof channel->leaks.searched;
    return channel->leaks.searched[key / 8] >> key % 8 & 1;
}

static void mark_searched(uint64_t key) {
    key %= 8 * sizeof channel->leaks.searched;
    channel->leaks.searched[key / 8] |= 1U << key % 8;
}

/* What a case has done to the heap, if blocks that came and went are left aside. */
struct heap_change {
    uint64_t set;      /* a hash of the sites of its blocks, and of the older ones that it freed */
    bool has_new_site; /* one that no search has seen, with or without clients as it is now */
};

static struct heap_change measure_change(void) {
    struct heap_change change = {0};
    struct heap_blocks blocks = blocks_since(frozen_events);
    bool clients = has_clients();
    for (const struct heap_block *block = blocks.items; block < blocks.items + blocks.len;
         block++) {
        if (block->state == BLOCK_FREED) {
            change.set += !block->serial;
            continue;
        }
        uint64_t key = hash_mix(clients, block->site);
        change.set += key;
        change.has_new_site |= !was_searched(key);
    }
    change.set = hash_mix(frozen_set, change.set);
    return change;
}

static bool watches_blocks(void) {
    return monitor_is_on(CHANNEL_MONITOR_LOST_BLOCKS) && heap_event_count &&
           allocations_all_logged();
}

void leaks_freeze(void) {
    if (watches_blocks())
        frozen_set = measure_change().set;
    frozen_events = heap_event_count;
    met_new_features = false;
}

/* Gives the estimated time. */
static int64_t find_lost(struct leftovers *lost, bool thorough) {
    struct heap_blocks blocks = blocks_since(0);
    size_t pages = blocks_find_lost(blocks, thorough);
    lost->len = 0;
    for (const struct heap_block *block = blocks.items; block < blocks.items + blocks.len;
         block++) {
        struct leftover *one =
            block->state == BLOCK_LOST ? add_leftover(lost, block->site, block->serial) : NULL;
        if (one)
            one->bytes += block->bytes;
    }
    return pages ? SEARCH_NS + (int64_t)pages * PAGE_NS : 0;
}

static void mark_sites_searched(void) {
    struct heap_blocks blocks = blocks_since(frozen_events);
    bool clients = has_clients();
    for (const struct heap_block *block = blocks.items; block < blocks.items + blocks.len; block++)
        if (block->state != BLOCK_FREED)
            mark_searched(hash_mix(clients, block->site));
}

static int64_t advance_for(struct heap_change change) {
    if (change.has_new_site)
        return ADVANCE_FOR_NEW_SITE_NS;
    if (was_searched(change.set))
        return 0;
    return met_new_features ? ADVANCE_FOR_NEW_FEATURES_NS : ADVANCE_FOR_NEW_SET_NS;
}

/* A set with a site that has seldom been lost stays new, in case the first notice goes unread. */
static void sample_blocks(void) {
    int64_t *credit_ns = &channel->stats.search_credit_ns;
    *credit_ns += met_new_features ? EARNED_BY_NEW_FEATURES_NS : 0;
    if (*credit_ns < -ADVANCE_FOR_NEW_SITE_NS)
        return;
    struct heap_change change = measure_change();
    if (*credit_ns < -advance_for(change))
        return;

    struct leftovers lost;
    *credit_ns -= find_lost(&lost, false);
    mark_sites_searched();
    bool is_settled = true;
    for (const struct leftover *one = lost.items; one < lost.items + lost.len; one++) {
        uint32_t times = count_suspicion(one->site);
        is_settled &= times >= REPEAT_FACTOR;
        if (is_due(times))
            post(CHANNEL_MONITOR_LOST_BLOCKS, one);
    }
    if (is_settled)
        mark_searched(change.set);
}

static void report_blocks(void) {
    struct leftovers lost;
    find_lost(&lost, true);
    for (const struct leftover *one = lost.items; one < lost.items + lost.len; one++)
        post(CHANNEL_MONITOR_LOST_BLOCKS, one);
}

/* Descriptors */

static bool leads_to_client(const struct object *object) {
    const struct socket *socket = (const struct socket *)object;
    return object->type == &socket_type && socket->peer && !socket->input_ended;
}

static void find_open(struct leftovers *open) {
    open->len = 0;
    for (int fd = 0; fd < descriptors_end(); fd++) {
        const struct object *object = descriptor_get(fd);
        struct descriptor_origin origin = descriptor_origin(fd);
        if (object && origin.serial > descriptors_at_start && !leads_to_client(object))
            add_leftover(open, origin.site, origin.serial);
    }
}

/* A site may well hold a descriptor for each client that is there, so other counts are news. While
 * a client is connected, an open descriptor is seldom a leak, and so is reported only once. */
static void report_descriptors(void) {
    struct leftovers open;
    find_open(&open);
    for (const struct leftover *one = open.items; one < open.items + open.len; one++) {
        uint64_t key = hash_mix(hash_mix(has_clients(), one->count > 1), one->site);
        uint32_t times = is_sampled() ? count_suspicion(key) : 1;
        if (has_stream_clients() ? times == 1 : is_due(times))
            post(CHANNEL_MONITOR_DESCRIPTORS, one);
    }
}

uint32_t leaks_note_descriptor(uint32_t serial) {
    if (!driven() || !task_running() || !current->call)
        return 0;
    if (monitor_is_on(CHANNEL_MONITOR_OPENING) && serial == channel->setup.aim.serial)
        notice_post(&(struct notice_draft){CHANNEL_MONITOR_OPENING, .place = current->call});
    const uintptr_t *stack = (const uintptr_t *)registers_sp(current->call);
    return hash_mix(site_of(stack), registers_pc(current->call));
}

/* A sample is not worth a switch of memory. */
void leaks_end_case(void) {
    struct proc *server = group_server();
    if (server->state != PROCESS_RUNNING || server->has_executed ||
        (server != self && is_sampled()))
        return;
    group_enter(server);
    if (watches_blocks())
        (is_sampled() ? sample_blocks : report_blocks)();
    if (monitor_is_on(CHANNEL_MONITOR_DESCRIPTORS))
        report_descriptors();
}
