#include "driver/heap_growth.h"

#include "base/sanitizers.h"
#include "driver/allocations.h"
#include "driver/blocks.h"
#include "driver/notices.h"
#include "model/client_fault.h"

static uint32_t events_before_step;

void heap_growth_begin_step(void) {
    events_before_step = heap_event_count;
}

/* With those that were freed again. */
static uint64_t bytes_allocated(void) {
    uint64_t bytes = 0;
    for (uint32_t i = events_before_step; i < heap_event_count; i++)
        bytes += heap_log[i].size == HEAP_FREED ? 0 : heap_log[i].size;
    return bytes;
}

static void post_kept_blocks(void) {
    struct heap_blocks blocks = blocks_since(events_before_step);
    struct heap_block largest = {0};
    uint64_t bytes = 0;
    for (const struct heap_block *block = blocks.items; block < blocks.items + blocks.len;
         block++) {
        if (block->state == BLOCK_FREED)
            continue;
        bytes += range_len(block->range);
        if (range_len(block->range) > range_len(largest.range))
            largest = *block;
    }
    if (bytes)
        notice_post(&(struct notice_draft){CHANNEL_MONITOR_KEPT_BLOCKS,
                                           {bytes, largest.serial, largest.site}});
}

void heap_growth_end_step(unsigned connection) {
    if (monitor_is_on(CHANNEL_MONITOR_KEPT_BLOCKS) && allocations_all_logged() &&
        (client_fault_is_backed_up(connection) || bytes_allocated() >= KEPT_LARGE_BYTES))
        post_kept_blocks();
    if (monitor_is_on(CHANNEL_MONITOR_HEAP_SIZE) && allocations_show_all_reuse() && !__msan_init)
        notice_post(&(struct notice_draft){CHANNEL_MONITOR_HEAP_SIZE, {(uint64_t)heap_size}});
}
