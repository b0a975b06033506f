/* The monitors of how much the server's heap holds: CHANNEL_MONITOR_KEPT_BLOCKS, which is cheap
 * enough for every case, and CHANNEL_MONITOR_HEAP_SIZE, which is exact. */
#pragma once

void heap_growth_begin_step(void);
void heap_growth_end_step(unsigned connection);
