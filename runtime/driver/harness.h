/* Programs that hold both peers, and stop at each flight between them. */
#pragma once

#include "base/base.h"

size_t harness_flight(int to, void *buffer, size_t len, size_t cap);
void harness_set_state(uint64_t state);

/* For the driver. The last three give false if no flight waits. */
bool harness_state(uint64_t *state); /* false if the program has never set one */
bool harness_waits(void);
bool harness_show(void);
bool harness_pass(void);
bool harness_replace(const void *bytes, size_t len);
