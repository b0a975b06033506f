/* The monitor of what a step costs the clone in processor time and memory. */
#pragma once

void costs_begin_step(void);
void costs_end_step(void);
