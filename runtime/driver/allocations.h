/* The target's calls of malloc() and its kin, for the monitors that look at its heap.
 *
 * The runtime exports those functions and passes each call on. AddressSanitizer has its own, and
 * tells of them through hooks. While a monitor wants them, the calls of the clone go into a log.
 * Only the log's length is part of the target's state, so rewinding has no table to put back. */
#pragma once

#include "base/base.h"

struct heap_event {
    uintptr_t address;
    uint32_t size; /* of the new block, or HEAP_FREED */
    uint32_t site; /* where it was allocated; see sites.h */
};

#define HEAP_FREED UINT32_MAX

enum { HEAP_LOG_EVENTS = 1 << 20 };

/* An event's serial is its index plus 1. Those beyond the log's room are counted, and not kept. */
extern struct heap_event heap_log[HEAP_LOG_EVENTS];
extern uint32_t heap_event_count;
/* With CHANNEL_MONITOR_HEAP_SIZE: the bytes that the server has allocated, less those it has freed.
 */
extern int64_t heap_size;

void allocations_init(void);
/* Finds the functions that ours stand in front of. */
void allocations_find_next(void);

/* Whether the log has every call since it began. */
bool allocations_all_logged(void);
/* Whether a freed block stays unused until the log shows it allocated again. That is not so with an
 * allocator that has further functions of its own, such as jemalloc. */
bool allocations_show_all_reuse(void);

/* For a task that is reading from a client: with CHANNEL_MONITOR_FILL, has the stack below its
 * caller filled. */
void allocations_fill_stack(void);
